"""Format 1 to 2. No vector is touched.

- The header's counters of changes become one map.
- Merges and classes get fields of their own in subjects and log entries. Format 1 spelled them as settings.
- A bitmap marks the rows that have been judged, which keep their vectors when they are removed.
- Learned state that is stored differently now is dropped. The graph and the search files stay.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from mimsi_index.store.migrations.overlay import Overlay

_BITS_A_PIECE = 32_000
_COUNTERS = {
    "vectors": "vectors_at",
    "records": "records_at",
    "subjects": "subjects_at",
    "rewrite": "rewritten_at",
    "erasure": "erased_at",
}


def step(data: Overlay) -> None:
    header = data.load(b"H")
    header["changed_at"] = {change: header.pop(counter) for change, counter in _COUNTERS.items()}
    data.save(b"H", header)

    judged = np.zeros(header["rows"], bool)
    for _, record in data.scan(b"L"):
        if record["implied"] is not None:
            judged[record["implied"]] = True
    for key, entry in data.scan(b"E"):
        data.save(key, entry | entry_fields(entry["settings"]))
        if entry["answers"] is not None:
            judged[entry["answers"][:, 0]] = True
    for key, subject in data.scan(b"S"):
        data.save(key, _subject(subject))
        if subject["kind"] == "example":
            judged[int(subject["first_name"])] = True
    for number, start in enumerate(range(0, len(judged), _BITS_A_PIECE)):
        data.save(b"J" + number.to_bytes(8), np.packbits(judged[start : start + _BITS_A_PIECE]).tobytes())

    for prefix in b"s", b"t", b"z", b"f":
        for key, _ in data.scan(prefix):
            data.delete(key)


def entry_fields(old_settings: dict[str, Any]) -> dict[str, Any]:
    """The fields of a log entry that take the place of its format-1 settings. Old exports need this too."""
    settings, absorbs, added, renamed, removed = {}, [], [], [], []
    for key, value in old_settings.items():
        word, _, number = key.partition(" ")
        if not number:
            settings[key] = value
        elif word == "absorbs":
            absorbs.append(value)
        elif word == "name":
            renamed.append([int(number), value])
        elif value is None:
            removed.append(int(number))
        else:
            added.append([int(number), value])
    return {
        "settings": settings,
        "absorbs": absorbs,
        "added_classes": added,
        "renamed_classes": renamed,
        "removed_classes": removed,
    }


def _subject(old: dict[str, Any]) -> dict[str, Any]:
    fields = entry_fields(old["settings"])
    renamed = dict(fields["renamed_classes"])
    classes = [[label, renamed.get(label, name)] for label, name in fields["added_classes"]]
    exists = old["exists"] and (old["kind"] != "cluster set" or bool(classes))
    return old | {"settings": fields["settings"], "absorbed": fields["absorbs"], "classes": classes, "exists": exists}
