"""`mimsi serve`."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from tests.server.conftest import Client


@contextmanager
def serving(*words, **variables):
    command = [sys.executable, "-m", "mimsi_index", "serve", *words, "--port", "0", "--json"]
    environment = os.environ | {"MIMSI_TOKEN": ""} | variables
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment, text=True) as process:
        try:
            printed = json.loads(process.stdout.readline())
            yield SimpleNamespace(address=printed["url"], token=printed["token"], process=process)
        finally:
            process.terminate()


def test_an_answer_is_stored_once_though_the_server_is_killed_in_between(index):
    receipts = []
    for _ in range(2):
        with serving(index.path, MIMSI_TOKEN="own") as server, Client(server, "own", "test") as client:
            receipts.append(client("feedback", text="tiger", relevant=["i1"], key="request-17"))
            server.process.kill()
    assert server.token is None and server.address.startswith("http://127.0.0.1:")
    assert receipts[0] == receipts[1] and len(index.history()) == 1


def test_by_default_a_token_is_made_and_other_hosts_are_refused(index):
    with (
        serving(index.path, "--allow-host", "photos.example") as server,
        Client(server, server.token, "test") as client,
    ):
        assert client.ask("info", {"Authorization": ""}).status_code == 401
        hosts = "localhost", "photos.example", "other.example"
        assert [client.ask("info", {"Host": host}).status_code for host in hosts] == [200, 200, 403]
    assert os.name == "nt" or server.process.returncode == 0


def test_a_file_of_tokens(index, library, tmp_path):
    (tmp_path / "tokens.toml").write_text('[[token]]\nsecret = "reader"\nindex = "test"\nreadonly = true\n')
    with (
        serving(index.path, library.path, "--tokens", tmp_path / "tokens.toml") as server,
        Client(server, "reader", "test") as client,
    ):
        assert [client.ask("info").status_code, client.ask("compact/job").status_code] == [200, 403]
        assert client.post("/v1/library/info").status_code == 404


@pytest.mark.parametrize(
    ("words", "content", "message"),
    [
        (["--host", "0.0.0.0"], "", "needs a token"),
        (["--host", "0.0.0.0", "--no-token"], "", "needs a token"),
        (["--tokens", "FILE"], "secret", "is not TOML"),
        (["--tokens", "FILE"], '[[token]]\nsecret = "a"\nread_only = true', "[[token]] table"),
        (["--tokens", "FILE"], '[[token]]\nsecret = "a"\nreadonly = "no"', "true or false"),
        (["--tokens", "FILE", "--no-token"], '[[token]]\nsecret = "a"', "--no-token"),
        (["--port", "70000"], "", "0 to 65535"),
    ],
)
def test_unsafe_or_unclear_settings_are_refused_before_anything_listens(
    index, mimsi, tmp_path, monkeypatch, words, content, message
):
    monkeypatch.delenv("MIMSI_TOKEN", raising=False)
    (tmp_path / "tokens.toml").write_text(content)
    words = [tmp_path / "tokens.toml" if word == "FILE" else word for word in words]
    assert message in mimsi("serve", index.path, *words, code=1).output
