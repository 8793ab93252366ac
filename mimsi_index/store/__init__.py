"""The stored format and its transactions. No other package imports lmdb."""

from mimsi_index.store.records import (
    Change,
    EncoderRecord,
    Entry,
    Header,
    ImageRecord,
    LogRecord,
    SearchFile,
    Subject,
)
from mimsi_index.store.store import Store
from mimsi_index.store.transaction import Transaction

__all__ = [
    "Change",
    "EncoderRecord",
    "Entry",
    "Header",
    "ImageRecord",
    "LogRecord",
    "SearchFile",
    "Store",
    "Subject",
    "Transaction",
]
