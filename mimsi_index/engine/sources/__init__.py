"""Pictures from files and from memory: finding what is new, encoding it, and knowing it again."""
