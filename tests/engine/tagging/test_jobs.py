"""`Tagger.tag` and `mimsi tag`: whole collections, in parts."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mimsi_index import Index, InvalidInput, Tagger
from mimsi_index.engine.tagging import parts
from tests.collection import COLORS, ColorEncoder, picture
from tests.engine.sources.test_executors import FatalEncoder, cluster  # noqa: F401 (a fixture)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jobs")
    with Index.create(folder / "colors.mimsi", ColorEncoder()) as index:
        index.add_images(range(40), [picture(list(COLORS)[seed % 4], seed) for seed in range(40)])
        index.label({0: "red", 4: "red", 2: "blue", 6: "blue"}, complete=True)
        index.create_clusters("hue", {color: [seed, seed + 4] for seed, color in enumerate(COLORS)})
        index.export_concepts(folder / "colors.tagger")
        index.export_table(folder / "encodings.parquet", (), encodings=True)
    return folder / "colors.tagger"


@pytest.fixture
def tagger(file):
    return Tagger.load(file, encoder=ColorEncoder())


@pytest.fixture
def photos(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "PICTURES_A_PART", 4)
    for seed in range(60):
        path = tmp_path / "photos" / f"roll {seed % 3}" / f"{list(COLORS)[seed % 4]}-{seed}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        picture(list(COLORS)[seed % 4], 100 + seed).save(path)
    return tmp_path / "photos"


def results(folder, key="path"):
    return pd.read_parquet(folder).sort_values(key, ignore_index=True)


def write_vectors(path, vectors, **columns):
    lists = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    pq.write_table(pa.table(columns | {"embedding": lists}), path, row_group_size=1000)


def test_every_picture_gets_a_row(tagger, photos, tmp_path):
    (photos / "broken.jpg").write_text("junk")
    report = tagger.tag([photos, photos / "roll 1"], tmp_path / "tags")
    assert (report.images, report.failed, report.parts) == (60, 1, len(list((tmp_path / "tags").iterdir())))
    frame = results(tmp_path / "tags")
    assert len(pl.read_parquet(tmp_path / "tags")) == 61
    assert frame["error"].notna().tolist() == frame["score.red"].isna().tolist() == [True] + [False] * 60
    frame = frame[1:]
    assert frame[["score.red", "score.blue"]].to_numpy() == pytest.approx(tagger.scores(frame["path"]), abs=1e-4)
    assert frame["class.hue"].tolist() == frame["path"].str.extract(r"(\w+)-\d+\.png")[0].tolist()
    tags = [[tag.concept for tag in tagger.annotate(path) if not tag.cluster_set] for path in frame["path"]]
    assert frame["predicted_tags"].map(list).tolist() == tags and ["red"] in tags


def test_a_second_run_does_only_what_is_missing_or_has_changed(tagger, photos, tmp_path):
    def interrupt(done, _total):
        if done > 20:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tagger.tag(photos, tmp_path / "tags", progress=interrupt)
    finished = len(list((tmp_path / "tags").iterdir()))
    first = tagger.tag(photos, tmp_path / "tags")
    assert first.parts > first.resumed == finished > 0 and first.images == 60

    picture("blue", 1).save(photos / "roll 0" / "red-0.png")
    (photos / "roll 1" / "green-1.png").rename(photos / "roll 2" / "moved.png")
    second = tagger.tag(photos, tmp_path / "tags")
    assert 0 < second.parts - second.resumed <= 6
    tagger.tag(photos, tmp_path / "fresh")
    pd.testing.assert_frame_equal(results(tmp_path / "tags"), results(tmp_path / "fresh"))


def test_a_folder_of_other_results_is_left_alone(tagger, photos, tmp_path):
    tagger.tag(photos / "roll 0", tmp_path / "tags")
    for sources, folder in (photos / "roll 1", tmp_path / "tags"), (photos / "roll 1", photos), (photos, photos / "x"):
        with pytest.raises(InvalidInput):
            tagger.tag(sources, folder)
    assert len(results(tmp_path / "tags")) == 20


def test_a_killed_worker_loses_nothing(file, tagger, photos, cluster, tmp_path):  # noqa: F811
    picture("red", 77, (64, 64)).save(photos / "roll 1" / "square.png")
    with cluster.get_client() as client:
        fatal = Tagger.load(file, encoder=FatalEncoder(tmp_path / "fuse"))
        report = fatal.tag(photos, tmp_path / "tags", executor=client.get_executor(pure=False), in_flight=4)
    assert (tmp_path / "fuse").exists() and report.images == 61
    tagger.tag(photos, tmp_path / "local")
    pd.testing.assert_frame_equal(results(tmp_path / "tags"), results(tmp_path / "local"))


def test_the_command_tags_parquet_on_a_cluster(file, tagger, mimsi, cluster, tmp_path):  # noqa: F811
    source = file.with_name("encodings.parquet")
    words = "tag", file, source, "-o", tmp_path / "tags", "--dask", cluster.scheduler_address, "--json"
    assert json.loads(mimsi(*words).stdout) == {"images": 40, "failed": 0, "parts": 1, "resumed": 0}
    pictures = [picture(list(COLORS)[seed % 4], seed) for seed in range(40)]
    frame = pd.read_parquet(tmp_path / "tags")
    assert frame["id"].tolist() == [str(seed) for seed in range(40)]
    assert frame["score.red"].to_numpy() == pytest.approx(tagger.scores(pictures)[:, 0], abs=0.02)
    assert json.loads(mimsi(*words).stdout)["resumed"] == 1


def test_vectors_of_another_program(tagger, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "VECTORS_A_PART", 2000)
    vectors = np.random.default_rng(0).normal(size=(4500, 12))
    vectors[7, 3], vectors[4000] = np.nan, 0
    (tmp_path / "vectors").mkdir()
    write_vectors(tmp_path / "vectors" / "a.parquet", vectors)
    (tmp_path / "vectors" / "_SUCCESS").touch()
    report = tagger.tag(tmp_path / "vectors", tmp_path / "tags")
    assert (report.images, report.failed, report.parts) == (4498, 2, 3)
    frame = results(tmp_path / "tags", "row").dropna(subset="score.red")
    assert frame["score.red"].to_numpy() == pytest.approx(tagger.scores(vectors[frame["row"]])[:, 0], abs=1e-4)

    write_vectors(tmp_path / "short.parquet", vectors[:, :5].copy())
    with pytest.raises(InvalidInput, match="5 values where 12"):
        tagger.tag(tmp_path / "short.parquet", tmp_path / "short")


def test_memory_does_not_grow_with_the_input(tagger, tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "VECTORS_A_PART", 2000)
    peaks = []
    for count in 100, 4000, 40_000:  # the first run loads modules
        source, held = tmp_path / f"{count}.parquet", []
        write_vectors(source, np.random.default_rng(0).normal(size=(count, 12)), id=np.arange(count))
        tracemalloc.start()
        tagger.tag(
            source, tmp_path / f"{count}", progress=lambda *_, held=held: held.append(pa.total_allocated_bytes())
        )
        peaks.append(tracemalloc.get_traced_memory()[1] + max(held))
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < source.stat().st_size / 4
