"""mimsi-index, Chroma and LanceDB behind one small interface. Each imports its library only when it is used."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, ClassVar

os.environ.setdefault("ANONYMIZED_TELEMETRY", "False")


class Mimsi:
    name = "mimsi-index"
    settings: ClassVar = [None]

    def __init__(self, path: Path) -> None:
        from mimsi_index import Index

        self.index = Index.create(path, encoder="vectors", exist_ok=True)

    def load(self, ids: list[str], vectors: Any, metadata: list[dict[str, int]]) -> None:
        self.add(ids, vectors, metadata)

    def prepare(self, setting: Any) -> None:
        pass

    def query(self, vector: Any, below: int | None = None) -> list[str]:
        where = None if below is None else {"shard": {"$lt": below}}
        return [hit.id for hit in self.index.query(like=vector, k=10, where=where)]

    def add(self, ids: list[str], vectors: Any, metadata: list[dict[str, int]]) -> None:
        self.index.add_vectors(ids, vectors, metadata=metadata)

    def remove(self, name: str) -> None:
        self.index.remove(name)


class Chroma:
    name = "Chroma"
    settings: ClassVar = [20, 40, 70, 100, 200, 400]  # ef_search

    def __init__(self, path: Path) -> None:
        self.path = path
        self._connect()

    def _connect(self) -> None:
        import chromadb

        self.client = chromadb.PersistentClient(str(self.path), chromadb.Settings(anonymized_telemetry=False))
        self.collection = self.client.get_or_create_collection(
            "images", configuration={"hnsw": {"space": "ip"}}, embedding_function=None
        )

    def load(self, ids: list[str], vectors: Any, metadata: list[dict[str, int]]) -> None:
        step = self.client.get_max_batch_size()
        for start in range(0, len(ids), step):
            self.add(*(column[start : start + step] for column in (ids, vectors, metadata)))

    def prepare(self, setting: int) -> None:
        self.collection.modify(configuration={"hnsw": {"ef_search": setting}})
        self.client.clear_system_cache()  # a loaded graph keeps its old setting
        self._connect()

    def query(self, vector: Any, below: int | None = None) -> list[str]:
        where = None if below is None else {"shard": {"$lt": below}}
        return self.collection.query([vector], n_results=10, where=where, include=["distances"])["ids"][0]

    def add(self, ids: list[str], vectors: Any, metadata: list[dict[str, int]]) -> None:
        self.collection.add(ids, vectors, metadata)

    def remove(self, name: str) -> None:
        self.collection.delete([name])


class Lance:
    """With the index type that answered fastest at the required recall."""

    name = "LanceDB"
    index_type = "IVF_HNSW_SQ"
    settings: ClassVar = [{"ef": 20}, {"ef": 50}, {"ef": 50, "refine_factor": 2}, {"ef": 150, "refine_factor": 2}, None]

    def __init__(self, path: Path) -> None:
        import lancedb

        self.database, self.setting = lancedb.connect(path), self.settings[2]
        self.table = self.database.open_table("images") if (path / "images.lance").exists() else None

    def load(self, ids: list[str], vectors: Any, metadata: list[dict[str, int]]) -> None:
        self.table = self.database.create_table("images", self._arrow(ids, vectors, metadata))
        self.table.create_index(metric="dot", index_type=self.index_type)
        self.table.create_scalar_index("shard")

    def prepare(self, setting: dict[str, int] | None) -> None:
        """None is an exact scan, which suits tight filters."""
        self.setting = setting

    def query(self, vector: Any, below: int | None = None) -> list[str]:
        search = self.table.search(vector).distance_type("dot").limit(10).select(["id", "_distance"])
        if below is not None:
            search = search.where(f"shard < {below}", prefilter=True)
        if self.setting is None:
            search = search.bypass_vector_index()
        for option, value in (self.setting or {}).items():
            search = getattr(search, option)(value)
        return search.to_arrow()["id"].to_pylist()

    def add(self, ids: list[str], vectors: Any, metadata: list[dict[str, int]]) -> None:
        self.table.add(self._arrow(ids, vectors, metadata))

    def remove(self, name: str) -> None:
        self.table.delete(f"id = '{name}'")

    @staticmethod
    def _arrow(ids: list[str], vectors: Any, metadata: list[dict[str, int]]) -> Any:
        import pyarrow

        column = pyarrow.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
        return pyarrow.table({"id": ids, "vector": column, "shard": [own["shard"] for own in metadata]})


class LanceFlat(Lance):
    """With the index type that builds fastest."""

    name = "LanceDB, IVF_SQ"
    index_type = "IVF_SQ"
    settings: ClassVar = [{"nprobes": count, "refine_factor": 2} for count in (2, 4, 8, 16, 32)] + [None]


DATABASES = {kind.__name__: kind for kind in (Mimsi, Chroma, Lance, LanceFlat)}
