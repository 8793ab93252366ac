"""A model's tokenizer, prepared so that it loads quickly and reads every text as plain text."""

from __future__ import annotations

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from mimsi_index.encoders.sources import TOKENIZER

_DATABASE = "pieces.sqlite"
_SPACE = "\u2581"
_BYTES = {"\t", *(f"<0x{byte:02X}>" for byte in range(256))}  # they spell unknown characters; a tab has no number
_MARKS_SPACES = {"type": "Replace", "pattern": {"String": " "}, "content": _SPACE}


def prepare(published: Path, folder: Path) -> None:
    """Write the tokenizer into a built model's folder. Whatever a text spells, it gives no special token."""
    spec = json.loads(published.read_bytes()) | dict.fromkeys(("padding", "truncation", "post_processor"))
    spec["added_tokens"] = [token for token in spec["added_tokens"] if not token["special"]]
    model = spec["model"]
    if model.get("type") == "BPE" and spec["normalizer"] == _MARKS_SPACES and spec["pre_tokenizer"]["type"] == "Split":
        _write_database(folder / _DATABASE, model["vocab"], model["merges"])
        spec["longest_piece"] = max(map(len, model["vocab"]))
        model["vocab"], model["merges"] = {}, []
    (folder / TOKENIZER).write_text(json.dumps(spec), "utf-8")


def load(folder: Path) -> WholeTokenizer | LookedUpTokenizer:
    spec = (folder / TOKENIZER).read_text("utf-8")
    return LookedUpTokenizer(spec, folder / _DATABASE) if (folder / _DATABASE).exists() else WholeTokenizer(spec)


class WholeTokenizer:
    def __init__(self, spec: str) -> None:
        tokenizer = Tokenizer.from_str(spec)
        # Both majors are in use: tokenizers 1 encodes only once compiled, and hosts with transformers must have 0.x.
        self._tokenizer: Any = getattr(tokenizer, "compile", lambda: tokenizer)()

    def number(self, piece: str) -> int:
        return int(self._tokenizer.token_to_id(piece))

    def pieces(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)


class LookedUpTokenizer:
    """SigLIP 2's tokenizer, whose 256,000 pieces and 580,000 merges would take more than a second to load.

    Only a piece that occurs in a text can be part of its encoding. So each text gets a small tokenizer of those
    pieces and the merges that make them, which gives the same result.
    """

    def __init__(self, spec: str, database: Path) -> None:
        self._spec = json.loads(spec)
        self._longest = self._spec.pop("longest_piece")
        self._address = f"{database.absolute().as_uri()}?immutable=1"

    def number(self, piece: str) -> int:
        return self._looked_up({piece})[0][piece]

    def pieces(self, text: str) -> list[int]:
        marked, model = text.replace(" ", _SPACE), self._spec["model"]
        wanted = {marked[start : start + size] for start in range(len(marked)) for size in range(1, self._longest + 1)}
        numbers, merges = self._looked_up(wanted | {model["unk_token"], *_BYTES})
        own = {piece: place for place, piece in enumerate(numbers)}
        added = [token for token in self._spec["added_tokens"] if token["content"] in own]
        small = self._spec | {
            "model": model | {"vocab": own, "merges": merges},
            "added_tokens": [token | {"id": own[token["content"]]} for token in added],
        }
        published = list(numbers.values())
        return [published[place] for place in WholeTokenizer(json.dumps(small)).pieces(text)]

    def _looked_up(self, wanted: set[str]) -> tuple[dict[str, int], list[tuple[str, str]]]:
        """The numbers of those that are pieces, and the merges that make them, in order of rank."""
        query = "SELECT piece, number, merges FROM pieces WHERE piece IN (SELECT value FROM json_each(?))"
        with closing(sqlite3.connect(self._address, uri=True)) as database:
            found = database.execute(query, [json.dumps(list(wanted))]).fetchall()
        ranked = sorted((rank, piece[:cut], piece[cut:]) for piece, _, own in found for rank, cut in json.loads(own))
        return {piece: number for piece, number, _ in found}, [(left, right) for _, left, right in ranked]


def _write_database(path: Path, vocabulary: dict[str, int], merges: list[str | list[str]]) -> None:
    """A piece's row holds the rank of each merge that makes it, and the length of that merge's left half."""
    makers: dict[str, list[tuple[int, int]]] = {piece: [] for piece in vocabulary}
    for rank, merge in enumerate(merges):
        left, right = merge.split(" ") if isinstance(merge, str) else merge
        makers[left + right].append((rank, len(left)))
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE pieces (piece TEXT PRIMARY KEY, number INTEGER, merges TEXT) WITHOUT ROWID")
        rows = ((piece, vocabulary[piece], json.dumps(makers[piece])) for piece in sorted(vocabulary))
        database.executemany("INSERT INTO pieces VALUES (?, ?, ?)", rows)
