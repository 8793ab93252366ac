"""Every error the library raises on purpose. Each message names the object and the remedy."""


class MimsiError(Exception):
    """The base of every error in this package."""


class NotFound(MimsiError, KeyError):
    """An index, image, concept, cluster set or receipt does not exist."""

    def __str__(self) -> str:
        return Exception.__str__(self)  # KeyError would print the sentence in quotes


class Busy(MimsiError):
    """Another writer held the lock for longer than the timeout."""


class InvalidInput(MimsiError, ValueError):
    """An argument or a file cannot be used. Nothing was changed."""


class UnreadableImage(InvalidInput):
    """A picture cannot be decoded, or is past a limit."""


class ModelUnavailable(MimsiError):
    """An encoder's model cannot be downloaded or loaded."""


class StorageError(MimsiError):
    """The disk refused a read or a write. The index is as it was before the call."""


class Damaged(StorageError):
    """Stored bytes fail their checksum or are cut short."""
