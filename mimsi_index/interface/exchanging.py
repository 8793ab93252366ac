"""Labels and whole indexes, in and out."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import IO, TYPE_CHECKING, Any, Literal, Self

from mimsi_index.encoders import Encoder
from mimsi_index.engine import checks
from mimsi_index.interface.handle import Handle
from mimsi_index.results import (
    ConceptsReport,
    DatasetReport,
    ExportReport,
    LabelReport,
    Progress,
    Receipt,
    Refs,
    SidecarReport,
    TableReport,
    Where,
)

if TYPE_CHECKING:
    from pyarrow import Table

File = str | os.PathLike[str]
TableFormat = Literal["csv", "tsv", "jsonl", "parquet"]


class Exchanging(Handle):
    def import_labels(
        self,
        *sources: File | Any,
        xmp: bool = False,
        complete: bool | Iterable[str] = False,
        dry_run: bool = False,
        user: str | None = None,
        concept: str | None = None,
        columns: str | Iterable[str] = (),
        image_column: str | None = None,
        answer_column: str | None = None,
        separator: str | None = None,
        encoding: str | None = None,
        vouch: bool = False,
        progress: Progress | None = None,
        find_files: bool = True,
        key: str | None = None,
    ) -> LabelReport:
        """Read labels under one receipt, from tables, data frames, folders with a folder a class, Label Studio or CVAT.

        A table is a CSV, TSV, JSON Lines or Parquet file. `vouch` also takes the suggestions that the people who
        labelled in Label Studio or CVAT left unchanged.
        With `xmp`, read the keywords of the pictures in those folders instead or, without a source, of all pictures.
        `complete` is as for `label`. `concept` names what a table of images, or of images and answers, is about.
        The arguments after it settle what a table leaves in doubt; the error then says which one to pass.
        For a table from someone else, `find_files=False` keeps the paths in it from being looked up on the disk.
        """
        from mimsi_index.engine.transfer import labelling
        from mimsi_index.formats import frames
        from mimsi_index.formats.statements import Hints

        image, answer = (None if own is None else str(own) for own in (image_column, answer_column))
        hints = Hints(encoding, image, [*map(str, checks.several(columns))], answer, separator, concept, vouch)
        named = [source for own in sources for source in ([own] if frames.is_frame(own) else checks.several(own))]
        return labelling.import_labels(
            self._engine, named, xmp, hints, complete, dry_run, user, progress, find_files, key
        )

    def table(
        self,
        concepts: str | Iterable[str] | None = None,
        refs: Refs | None = None,
        *,
        where: Where | None = None,
        metadata: bool | Iterable[str] = True,
        tags: bool = False,
        vectors: bool = False,
        encodings: bool = False,
    ) -> Table:
        """An Arrow table for pandas or polars, with a row for each ref or for each of `ids(where)`. Needs `[arrow]`.

        It has the scores and answers of every tag and the classes of every cluster set, or those of `concepts`,
        which may also name hidden concepts and search phrases. `metadata` may name the fields to include.
        `encodings` adds the vectors, bags and middle layers, from which `Tagger.tag` scores best.
        """
        from mimsi_index.engine.transfer import image_table

        request = image_table.Request(concepts, refs, where, metadata, tags, vectors, encodings)
        return image_table.table(self._engine, request)

    def export_table(
        self,
        target: File | IO[bytes],
        concepts: str | Iterable[str] | None = None,
        refs: Refs | None = None,
        *,
        where: Where | None = None,
        metadata: bool | Iterable[str] = True,
        tags: bool = False,
        vectors: bool = False,
        encodings: bool = False,
        format: TableFormat | None = None,
        overwrite: bool = False,
        progress: Progress | None = None,
    ) -> TableReport:
        """Write `table` to a file, a batch at a time. The file's extension chooses the format."""
        from mimsi_index.engine.transfer import image_table

        request = image_table.Request(concepts, refs, where, metadata, tags, vectors, encodings)
        return image_table.export(self._engine, target, format, overwrite, request, progress)

    def export_dataset(
        self,
        folder: File,
        concepts: str | Iterable[str] | None = None,
        *,
        layout: Literal["folders", "metadata"] = "folders",
        predicted: bool = False,
        min_score: float | None = None,
        where: Where | None = None,
        progress: Progress | None = None,
    ) -> DatasetReport:
        """Copy the labelled pictures into `folder/train`: a folder a class, or beside Hugging Face's metadata.jsonl.

        The labels are every tag, or those of `concepts`: some concepts, or one cluster set. `predicted` adds the
        predictions that reach their threshold or `min_score`, marked as such.
        """
        from mimsi_index.engine.transfer import datasets_out

        return datasets_out.export(self._engine, folder, concepts, layout, predicted, min_score, where, progress)

    def export_tags(
        self,
        target: File | IO[bytes],
        *,
        k: int = 5,
        min_score: float | None = None,
        where: Where | None = None,
        format: TableFormat | None = None,
        overwrite: bool = False,
        progress: Progress | None = None,
    ) -> TableReport:
        """Write a row for each tag that people gave an image, and for up to k predicted ones; k=0 predicts none.

        The file's extension chooses the format. Hidden concepts are never written.
        """
        from mimsi_index.engine.transfer import tables_out

        return tables_out.export_tags(self._engine, target, format, overwrite, where, k, min_score, progress)

    def export_answers(
        self,
        target: File | IO[bytes],
        concepts: str | Iterable[str] | None = None,
        *,
        implied: bool = True,
        where: Where | None = None,
        format: TableFormat | None = None,
        overwrite: bool = False,
        progress: Progress | None = None,
    ) -> TableReport:
        """Write a training set: a row for each yes and no that stands, in every tag and cluster set or in `concepts`.

        A hidden concept is written only if it is named. `implied=False` leaves out the negatives of `complete`.
        """
        from mimsi_index.engine.transfer import tables_out

        return tables_out.export_answers(self._engine, target, format, overwrite, where, concepts, implied, progress)

    def export_xmp(
        self,
        folder: File | None = None,
        *,
        k: int = 5,
        min_score: float | None = None,
        where: Where | None = None,
        naming: Literal["full", "stem"] = "full",
        progress: Progress | None = None,
    ) -> SidecarReport:
        """Write the tags of `export_tags` as keywords in XMP sidecars, beside the pictures or in a mirror `folder`.

        A sidecar keeps all else that it holds. A predicted keyword ends in "(predicted)". A new sidecar starts as a
        copy of the picture's own XMP. It is called photo.jpg.xmp or, with `naming="stem"`, photo.xmp unless
        another file has that stem.
        """
        from mimsi_index.engine.transfer import sidecars_out

        return sidecars_out.export(self._engine, folder, naming, where, k, min_score, progress)

    def export_concepts(
        self, target: File, names: str | Iterable[str] | None = None, *, overwrite: bool = False
    ) -> ConceptsReport:
        """Write every tag and cluster set, or those of `names`, for `Tagger.load` and `import_concepts`.

        The file holds the vectors of the judged images, but no picture, id, path, metadata or user. A hidden concept
        is written only if it is named.
        """
        from mimsi_index.engine.transfer import concepts_out

        return concepts_out.export(self._engine, target, names, overwrite)

    def import_concepts(
        self, source: File, names: str | Iterable[str] | None = None, *, user: str | None = None, key: str | None = None
    ) -> Receipt:
        """Learn the concepts and cluster sets of a file from `export_concepts`, or those of `names`, under one receipt.

        Their examples teach here beside this index's own answers, but are in no result. The encoders must match.
        """
        from mimsi_index.engine.transfer import concepts_in

        return concepts_in.import_concepts(self._engine, source, names, user, key)

    def export(self, target: File, *, overwrite: bool = False, progress: Progress | None = None) -> ExportReport:
        """Write all the facts of the index to a ZIP file that `Index.import_from` reads. Others may write meanwhile."""
        from mimsi_index.engine.transfer import facts_out

        return facts_out.export(self._engine, target, overwrite, progress)

    @classmethod
    def import_from(
        cls, path: File, export: File, *, encoder: Encoder | None = None, progress: Progress | None = None
    ) -> Self:
        """Make a new index at `path` from an export, and open it. Needs neither the pictures nor a model.

        Pass `encoder` as for `open`. A damaged export raises `Damaged` and leaves nothing behind.
        """
        from mimsi_index.engine.transfer import facts_in

        return cls(facts_in.restore(export, path, encoder, progress))
