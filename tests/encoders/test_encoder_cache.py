"""Fetching, building and sharing models, with stand-ins for the hub and the builders."""

import errno
import hashlib
import logging
import multiprocessing
import os
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

from mimsi_index.encoders import cache, named
from mimsi_index.encoders import hub as hub_client
from mimsi_index.encoders.sources import Source
from mimsi_index.errors import InvalidInput, ModelUnavailable
from tests.encoders.hub import serving

CONTENT, REVISION = b"published weights" * 100, "a" * 40
SOURCE = Source("maker/model", REVISION, {"model.safetensors": hashlib.sha256(CONTENT).hexdigest()}, megabytes=1)


pytestmark = pytest.mark.usefixtures("models")


@pytest.fixture
def hub(models, monkeypatch):
    with serving(monkeypatch, {REVISION: {"model.safetensors": CONTENT}}) as server:
        yield server


def write(folder):
    (folder / "tower.weights").write_bytes(CONTENT)
    with (folder.parent / "builds").open("a") as file:
        file.write(f"{folder.stem} ")


def write_slowly(folder):
    time.sleep(0.3)
    write(folder)


def built(part="image", builder=write):
    return cache.built("model", part, {"image": builder, "text": builder})


def builds(models):
    return (models / "model" / "builds").read_text().split()


def test_all_parts_are_built_at_the_first_use_and_never_again(models):
    built("image"), built("text"), built("image")
    assert builds(models) == ["image", "text"]


@pytest.mark.parametrize("damage", [None, b"", CONTENT[:500], CONTENT[:-1] + b"?"], ids=["gone", "empty", "cut", "bit"])
def test_a_damaged_part_is_built_again(models, damage):
    file = built() / "tower.weights"
    file.unlink() if damage is None else file.write_bytes(damage)
    assert (built() / "tower.weights").read_bytes() == CONTENT
    assert builds(models) == ["image", "text", "image"]


def test_a_full_disk_gets_a_sentence_and_leaves_nothing_behind(models):
    def fail(folder):
        (folder / "tower.weights").write_bytes(CONTENT[:10])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.raises(ModelUnavailable, match=r"No space left.*MIMSI_CACHE"):
        built(builder=fail)
    assert not list(models.rglob("*.weights"))
    assert (built() / "tower.weights").read_bytes() == CONTENT


def test_processes_that_start_together_build_once(models):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        folders = list(pool.map(built, ["image", "text"], [write_slowly] * 2))
    assert [(folder / "tower.weights").read_bytes() for folder in folders] == [CONTENT] * 2
    assert builds(models) == ["image", "text"]


def test_threads_share_a_failed_load_and_a_later_call_tries_again():
    attempts, started = [], threading.Barrier(4)

    def load():
        attempts.append(1)
        time.sleep(1)
        raise ModelUnavailable("no network")

    def ask():
        started.wait()
        cache.shared("key", load)

    with ThreadPoolExecutor(4) as pool:
        errors = [future.exception() for future in [pool.submit(ask) for _ in range(4)]]
    assert [type(error) for error in errors] == [ModelUnavailable] * 4
    assert len(attempts) == 1
    assert [cache.shared("key", lambda: "model"), cache.shared("key", load)] == ["model", "model"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_does_not_wait_for_a_load_in_its_parent():
    loading, finish = threading.Event(), threading.Event()
    thread = threading.Thread(target=cache.shared, args=("key", lambda: (loading.set(), finish.wait())))
    thread.start()
    loading.wait()
    child = multiprocessing.get_context("fork").Process(target=cache.shared, args=("key", list), daemon=True)
    child.start()
    child.join(60)
    finish.set()
    thread.join()
    assert child.exitcode == 0


def test_a_download_is_silent_logged_and_made_once(hub, capfd, caplog):
    with caplog.at_level(logging.INFO, "mimsi_index"):
        assert SOURCE.files(None)["model.safetensors"].read_bytes() == CONTENT
    assert "maker/model (1 MB)" in caplog.text
    assert capfd.readouterr() == ("", "")
    hub.requests = 0
    SOURCE.files(None)
    assert hub.requests == 0


@pytest.mark.parametrize("source", ["variable", "login"])
def test_the_users_token_is_not_sent(hub, monkeypatch, tmp_path, source):
    monkeypatch.delenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", raising=False)
    if source == "variable":
        monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    else:
        (tmp_path / "hub").mkdir()
        (tmp_path / "hub" / "token").write_text("hf_made_up")
    SOURCE.files(None)
    assert hub.tokens == {None}


def test_a_damaged_download_is_named_and_the_remedy_works(hub):
    file = SOURCE.files(None)["model.safetensors"].resolve()
    file.unlink()
    file.write_bytes(CONTENT[:-1])
    with pytest.raises(ModelUnavailable, match="delete it") as refusal:
        SOURCE.files(None)
    assert str(file) in str(refusal.value)
    file.unlink()
    assert SOURCE.files(None)["model.safetensors"].read_bytes() == CONTENT


def test_a_refused_download_gets_one_sentence(hub, capfd):
    hub.status = 403
    with pytest.raises(ModelUnavailable, match=r"^The model maker/model cannot be downloaded \(.*403.*model_dir.*\.$"):
        SOURCE.files(None)
    assert capfd.readouterr() == ("", "")


def test_offline_and_unbuilt_gets_one_sentence():
    with pytest.raises(ModelUnavailable, match=r"^The model facebook/dinov2-small cannot be downloaded \(.+\); .*\.$"):
        named("dinov2").load()


def test_an_application_that_embeds_python_is_not_started_again(monkeypatch):
    monkeypatch.setattr(hub_client, "get_executable", lambda: "PhotoManager.exe")
    with pytest.raises(ModelUnavailable, match="no Python interpreter"):
        SOURCE.files(None)


def test_a_model_folder_must_hold_the_published_files(tmp_path):
    with pytest.raises(ModelUnavailable, match=r"no model.safetensors in .*model.safetensors and tokenizer.json"):
        named("siglip", model_dir=tmp_path).load()
    (tmp_path / "model.safetensors").write_bytes(b"fine-tuned")
    with pytest.raises(ModelUnavailable, match=r"is not the model.safetensors of facebook/dinov2-small"):
        named("dinov2", model_dir=tmp_path).load()


def test_a_missing_provider_is_refused_before_any_download():
    with pytest.raises(ModelUnavailable, match=r"has no AbacusExecutionProvider; it offers .*CPUExecutionProvider"):
        named("dinov2", providers="AbacusExecutionProvider").load()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("clip", {}),
        ("siglip", {"precision": "int4"}),
        ("siglip", {"detail": 9}),
        ("siglip", {"detail": "yes"}),
        ("siglip", {"revision": "main"}),
        ("../maker/model", {}),
        ("siglip", {"providers": [3]}),
        ("siglip", {"model_dir": 3}),
        ("dinov2", {"features": "all"}),
    ],
)
def test_a_bad_option_is_refused(name, options):
    with pytest.raises(InvalidInput):
        named(name, **options)


def test_where_a_model_runs_is_no_part_of_the_identity(tmp_path):
    elsewhere = named("siglip", model_dir=tmp_path, providers="CUDAExecutionProvider")
    assert elsewhere.identity == named("siglip").identity != named("siglip", precision="fp32").identity
