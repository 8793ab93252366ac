"""`mimsi review`."""
