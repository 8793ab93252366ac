"""The public methods of `Index`, a topic a module. They are thin: no arithmetic, no LMDB calls."""
