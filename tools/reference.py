"""Write docs/python.md and docs/commands.md from the docstrings and the commands' help.

python -m tools.reference
"""

from __future__ import annotations

import dataclasses
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

import mimsi_index
from mimsi_index import ClusterSet, Index, Tagger
from mimsi_index.cli import main as program
from mimsi_index.interface.handle import Handle

DOCS = Path(__file__).parent.parent / "docs"
_SHARED_OPTIONS = ("--json", "--timeout", "--frozen")
_NOTE = "<!-- Written by `python -m tools.reference`. Edit the source, then run it again. -->"

_TITLES = {
    "Index": "Opening an index",
    "Adding": "Adding pictures and tiles",
    "Images": "Vectors, metadata and removal",
    "Searching": "Searching",
    "Overview": "Topics, duplicates and outliers",
    "Teaching": "Answers and concepts",
    "Predicting": "Predictions",
    "Estimating": "Audits and estimates",
    "Prototypes": "Prototypes",
    "Clustering": "Cluster sets",
    "Reviewing": "Building an interface",
    "Exchanging": "Imports and exports",
    "Maintenance": "Maintenance",
    "Handle": "Thumbnails",
}

_PYTHON = f"""# Python reference

{_NOTE}

Import every name from `mimsi_index`. A *ref* is an image's id (`str`, or an `int` for its decimal string) or the `Path`
of an indexed file; one ref may stand where several are expected. A *box* is (left, top, right, bottom) in fractions of
the upright picture. `where` is a [filter](guide.md#filters).
"""

_COMMANDS = f"""# Command reference

{_NOTE}

An IMAGE is an id or a file; where several are allowed, a folder stands for the indexed images under it, and `-` for
those on [standard input](exchange.md#pipes). Results go to standard output, and progress and remarks to standard
error. The exit code is 0 on success, 1 after an error, 2 for a misspelt command line and 130 after Ctrl-C.

| Shared option | Meaning |
|---|---|
| `--json` | Print the result as JSON, with the field names of the [Python results](python.md#results). |
| `--timeout SECONDS` | How long to wait for another writer; 60 by default. |
| `--frozen` | Read without locks, from read-only media. |

For shell completion, add the line for your shell to its start-up file:

```sh
eval "$(_MIMSI_COMPLETE=bash_source mimsi)"    # ~/.bashrc
eval "$(_MIMSI_COMPLETE=zsh_source mimsi)"     # ~/.zshrc
_MIMSI_COMPLETE=fish_source mimsi | source     # ~/.config/fish/config.fish
```
"""


def python_page() -> str:
    parts = [_PYTHON]
    groups = [base for base in Index.__bases__ if base is not Handle]
    for group in [Index, *groups, Handle]:
        parts += [f"## {_TITLES[group.__name__]}\n", *_members(group, "index")]
    parts += ["## A cluster set\n", *_members(ClusterSet, "clusters")]
    parts += ["## A tagger\n", f"{inspect.getdoc(Tagger)}\n", *_members(Tagger, "tagger")]
    exported = [getattr(mimsi_index, name) for name in mimsi_index.__all__]
    for function in filter(inspect.isfunction, exported):
        parts += [f"## {function.__name__}\n", f"`{function.__name__}{_signature(function)}`\n"]
        parts.append(f"{inspect.getdoc(function)}\n")
    exported = list(filter(inspect.isclass, exported))
    errors = [kind for kind in exported if issubclass(kind, Exception)]
    parts.append("## Results\n")
    for kind in (kind for kind in exported if kind not in (Index, ClusterSet, Tagger, *errors)):
        fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
        names = ", ".join(f"`{field.name}`" for field in fields if not field.name.startswith("_"))
        parts += [f"### {kind.__name__}\n", f"{inspect.getdoc(kind)}\n", *([f"Fields: {names}.\n"] if names else [])]
        parts += _members(kind, kind.__name__, "####")
    rows = (
        f"| `{kind.__name__}` | {', '.join(f'`{b.__name__}`' for b in kind.__bases__)} | {kind.__doc__} |"
        for kind in errors
    )
    return "\n".join([*parts, "## Errors\n", "| Error | Derives from | Meaning |", "|---|---|---|", *rows, ""])


def _members(kind: type, owner: str, level: str = "###") -> Iterator[str]:
    for name, member in vars(kind).items():
        if name.startswith("_") or (not isinstance(member, property | classmethod) and not inspect.isfunction(member)):
            continue
        found = getattr(kind, name)
        yield f"{level} {owner[0].upper() + owner[1:] if isinstance(member, classmethod) else owner}.{name}\n"
        if not isinstance(member, property):
            yield f"`{name}{_signature(found)}`\n"
        yield f"{inspect.getdoc(found) or ''}\n"


def _signature(function: Any) -> str:
    signature = inspect.signature(function)
    parameters = [own.replace(annotation=own.empty) for own in signature.parameters.values() if own.name != "self"]
    returned = "" if signature.return_annotation == "None" else f" -> {signature.return_annotation}"
    return f"{inspect.Signature(parameters)}{returned}"


def commands_page() -> str:
    root = click.Context(program, info_name="mimsi")
    return "\n".join([_COMMANDS, *_commands(program, root, "##")])


def _commands(group: click.Group, parent: click.Context, level: str) -> Iterator[str]:
    for name, command in sorted(group.commands.items()):
        context = click.Context(command, parent, name)
        usage = " ".join(command.get_usage(context).split()[1:]).replace(" [OPTIONS]", "")
        yield f"{level} {name}\n\n`{usage}`\n"
        for paragraph in inspect.cleandoc(command.help or "").split("\n\n"):
            yield f"```text{paragraph[1:]}\n```\n" if paragraph.startswith("\b") else f"{paragraph}\n"
        options = [
            own for own in command.params if isinstance(own, click.Option) and own.opts[0] not in _SHARED_OPTIONS
        ]
        rows = [
            [re.sub(r"([|])", r"\\\1", cell) for cell in row]
            for own in options
            if (row := own.get_help_record(context))
        ]
        if rows:
            yield "| Option | Meaning |\n|---|---|\n" + "".join(
                f"| `{flags}` | {meaning} |\n" for flags, meaning in rows
            )
        if isinstance(command, click.Group):
            yield from _commands(command, context, f"{level}# {name}")


PAGES = {"python.md": python_page, "commands.md": commands_page}

if __name__ == "__main__":
    for file, page in PAGES.items():
        (DOCS / file).write_text(page(), encoding="utf-8")
