"""`mimsi label`, `export` and `import`."""
