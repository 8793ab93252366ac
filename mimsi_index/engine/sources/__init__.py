"""Adding images from files and from memory: finding what is new, encoding it, and recognising it later.

Every kind of file goes through the one pipeline in `files`, which is given a `Source` for that kind.
"""
