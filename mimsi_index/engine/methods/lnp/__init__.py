"""The first paper's method for concepts: linear neighbourhood propagation over images and bags."""
