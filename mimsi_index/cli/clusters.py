"""`mimsi clusters`."""
