"""`mimsi add` and `reencode`."""
