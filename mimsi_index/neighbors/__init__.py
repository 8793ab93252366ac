"""Nearest neighbours, exact and approximate. No other package imports faiss, and this one does so only when it must."""
