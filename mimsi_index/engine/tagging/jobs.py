"""`Tagger.tag`: a Parquet file for each part of the input. A file that exists is a part that is done."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xxhash import xxh3_64

from mimsi_index import arrow
from mimsi_index.engine import checks
from mimsi_index.engine.tagging import parts
from mimsi_index.engine.tagging.models import Loaded
from mimsi_index.errors import InvalidInput, MimsiError, NotFound
from mimsi_index.formats import drafts
from mimsi_index.formats.headings import is_picture_name
from mimsi_index.formats.targets import PARQUET
from mimsi_index.results import Progress, TaggingReport

if TYPE_CHECKING:
    from pyarrow import Table

Part = parts.Pictures | parts.Vectors

_PARTS_IN_FLIGHT = 64


def run(
    tagger: Loaded,
    sources: Any,
    target: str | os.PathLike[str],
    vector_column: str | None,
    executor: Executor | None,
    in_flight: int | None,
    progress: Progress | None,
) -> TaggingReport:
    arrow.library()
    if not isinstance(executor, Executor | None):
        raise InvalidInput("executor must be a concurrent.futures.Executor; for dask, pass client.get_executor().")
    roots = sorted({drafts.named(source).resolve() for source in checks.several(sources)})
    output = _Output(drafts.named(target).resolve(), tagger, roots, progress)
    pending = (part for part in _parts(tagger, roots, vector_column) if not output.has(part))
    if executor is None:
        for part in pending:
            output.write(part, part.table(tagger))
    else:
        most = checks.count(in_flight or _PARTS_IN_FLIGHT, "in_flight")
        _distribute(replace(tagger, threads=1), pending, output, executor, most)
    return output.finish()


class _Output:
    """A folder of files called JOB-PART.parquet, where JOB stands for the tagger and the sources."""

    def __init__(self, folder: Path, tagger: Loaded, roots: list[Path], progress: Progress | None) -> None:
        job = xxh3_64(tagger.content)
        job.update(b"\0".join(map(os.fsencode, roots)))
        self._folder, self._job, self._progress = folder, job.hexdigest(), progress
        self._current, self._report, self._listed = set[str](), TaggingReport(), 0
        if inside := next((root for root in roots if folder.is_relative_to(root)), None):
            raise InvalidInput(f"{folder} lies in {inside}, which is to be tagged. Write the results somewhere else.")
        if folder.exists() and not (folder.is_dir() and all(map(self._is_ours, _visible(folder)))):
            raise InvalidInput(
                f"{folder} holds something other than the results of this tagger for these sources. Name a new folder."
            )

    def has(self, part: Part) -> bool:
        path = self._path(part)
        self._current.add(path.name)
        self._listed += len(part)
        if not path.exists():
            return False
        self._report.resumed += 1
        self._count(arrow.library().parquet.ParquetFile(path).read(["error"]))
        return True

    def write(self, part: Part, table: Table) -> None:
        with drafts.writing(self._path(part), overwrite=True) as file:
            arrow.library().parquet.write_table(table, file)
        self._count(table)

    def finish(self) -> TaggingReport:
        """Deletes the parts of input that has changed since, and the drafts of a run that was killed."""
        if not self._current:
            raise NotFound("There is no picture or vector to tag in these sources.")
        for path in self._folder.iterdir():
            if path.name.startswith(drafts.PREFIX) or (self._is_ours(path) and path.name not in self._current):
                path.unlink(missing_ok=True)
        return self._report

    def _count(self, table: Table) -> None:
        report, scored = self._report, table["error"].null_count
        report.parts += 1
        report.images += scored
        report.failed += len(table) - scored
        if self._progress:
            self._progress(report.images + report.failed, self._listed)

    def _path(self, part: Part) -> Path:
        return self._folder / f"{self._job}-{part.digest}{PARQUET}"

    def _is_ours(self, path: Path) -> bool:
        return path.name.startswith(f"{self._job}-") and path.suffix == PARQUET


def _visible(folder: Path) -> Iterator[Path]:
    """Parquet readers pass over the other names too."""
    return (path for path in folder.iterdir() if not path.name.startswith((".", "_")))


def _parts(tagger: Loaded, roots: Sequence[Path], vector_column: str | None) -> Iterator[Part]:
    if not roots:
        raise InvalidInput("Name the pictures, the folders or the Parquet files to tag.")
    if missing := next((root for root in roots if not root.exists()), None):
        raise NotFound(f"There is no file or folder {missing}.")
    roots = [root for root in roots if not any(other in root.parents for other in filter(Path.is_dir, roots))]
    kinds = {_holds_vectors(root) for root in roots}
    if len(kinds) > 1:
        raise InvalidInput("These sources hold pictures and Parquet files. Tag each kind into a folder of its own.")
    if kinds == {True}:
        return parts.of_vectors((path for root in roots for path in _files(root) if _is_parquet(path)), vector_column)
    tagger.encoder()
    return parts.of_pictures(roots)


def _holds_vectors(root: Path) -> bool:
    """A folder holds vectors if it has a Parquet file and no picture."""
    found = False
    for path in _files(root):
        if is_picture_name(path.name):
            return False
        found = found or _is_parquet(path)
    return found


def _files(root: Path) -> Iterator[Path]:
    if root.is_dir():
        for path in sorted(_visible(root)):
            if not (path.is_symlink() and path.is_dir()):
                yield from _files(path)
    else:
        yield root


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (PARQUET, ".pq")


def _distribute(tagger: Loaded, pending: Iterable[Part], output: _Output, executor: Executor, most: int) -> None:
    running: dict[Future[Table], Part] = {}

    def write_finished() -> None:
        finished = wait(running, return_when=FIRST_COMPLETED).done
        for task in sorted(finished, key=lambda task: task.exception() is not None):
            output.write(running.pop(task), task.result())

    try:
        for part in pending:
            running[executor.submit(part.table, tagger)] = part
            if len(running) >= most:
                write_finished()
        while running:
            write_finished()
    except BrokenExecutor as error:
        raise MimsiError("A worker of the executor died. Finished parts are kept; repeat the call.") from error
    finally:
        for task in running:
            task.cancel()
