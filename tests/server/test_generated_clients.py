"""What outside tools make of the OpenAPI document: a TypeScript client, and Schemathesis's requests."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import schemathesis
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from mimsi_index import Index
from mimsi_index.server import Server, create_app, openapi
from tests import review_library
from tests.collection import COLORS, ColorEncoder, picture
from tests.server.conftest import TOKEN, Client, upload

TYPESCRIPT = Path(__file__).with_name("typescript")
EXAMPLES = int(os.environ.get("MIMSI_API_EXAMPLES", 8))  # for each route
DOCUMENT = openapi.document(["library"], "")
ROUTES = [(method, path) for path, methods in DOCUMENT["paths"].items() for method in methods]


def test_a_generated_typescript_client_adds_searches_and_answers(tmp_path):
    modules = TYPESCRIPT / "node_modules"
    if shutil.which("node") is None or not modules.exists():
        pytest.skip("needs node, and `npm install --no-package-lock` in tests/server/typescript")

    def node(*words):
        done = subprocess.run(["node", *words], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    for name in "client.ts", "package.json":
        shutil.copy(TYPESCRIPT / name, tmp_path)
    (tmp_path / "node_modules").symlink_to(modules)
    files = {f"{color}-{seed}.png": picture(color, seed) for color in COLORS for seed in range(2)}
    for name, image in files.items():
        image.save(tmp_path / name)
    with Index.create(tmp_path / "photos.mimsi", ColorEncoder()) as index, Server(create_app(index, TOKEN)) as server:
        with Client(server) as client:
            (tmp_path / "openapi.json").write_bytes(client.get("/openapi.json").content)
        node(modules / "openapi-typescript/bin/cli.js", "openapi.json", "--output", "schema.ts")
        node(modules / "typescript/bin/tsc", "--strict", "--skipLibCheck", "--module", "nodenext", "client.ts")
        printed = json.loads(node("client.js", server.address, TOKEN, *files))
        assert sorted(printed.pop("ids")) == sorted(own.id for own in index.judgments("red")) == ["red-0", "red-1"]
        assert printed == {"added": 8, "receipts": [1, 1], "refusal": "InvalidInput"} and len(index.history()) == 1


@pytest.fixture(scope="module")
def schema():
    return schemathesis.openapi.from_dict(DOCUMENT)


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    folder = tmp_path_factory.mktemp("taught")
    with review_library.create(folder, each=5) as index:
        review_library.add_scene(index, folder)
        index.label({own: list(COLORS)[place % 4] for place, own in enumerate(index.ids()[:12])}, True, user="ann")
    return index.path


def has_only_finite_numbers(_context, response, _case):
    """Python reads NaN and Infinity, which JSON does not have."""
    if response.headers.get("content-type") == ["application/json"]:
        json.loads(response.content, parse_constant=pytest.fail)


def known_values(index):
    """Random names would all be refused at the first check, so most are swapped for these."""
    first, second, *_, tile = index.ids()
    file = upload(picture("red", 99))
    return {
        **dict.fromkeys(("ref", "like", "image"), first),
        **dict.fromkeys(("refs", "relevant"), (first, tile)),
        **dict.fromkeys(("irrelevant", "unlike"), second),
        **dict.fromkeys(("concept", "concepts", "all_of", "text", "names"), "red"),
        **dict.fromkeys(("into", "none_of"), "blue"),
        **dict.fromkeys(("cluster_set", "within"), "land"),
        **{name: {"forest": [first], "water": [second]} for name in ("seeds", "members")},
        **{"scene": tile, "whose": "ann", "user": "ann", "box": [0, 0, 0.5, 1], "receipt": 1, "measure": "l1"},
        **{"ids": "new", "images": file, "vectors": [1] * 12, "bags": [[[1] * 12]], "labels": {first: "red"}},
    }


@pytest.mark.parametrize(("method", "path"), ROUTES)
def test_schemathesis_finds_no_server_error_and_no_reply_that_the_document_denies(
    schema, taught, tmp_path, caplog, method, path
):
    operation = schema[path][method]
    cases = st.one_of(*(operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode))
    checks = not_a_server_error, response_schema_conformance, content_type_conformance, has_only_finite_numbers
    copy = shutil.copytree(taught, tmp_path / "library.mimsi")
    with Index.open(copy, encoder=ColorEncoder()) as index, Server(create_app(index, TOKEN)) as server:
        known = known_values(index) | {
            "name": "forest" if "/clusters/" in path else "land" if "clusters" in path else "red"
        }

        @settings(max_examples=EXAMPLES, phases=[Phase.generate])
        @given(cases, st.randoms(use_true_random=False))
        def send(case, random):
            case.path_parameters = case.path_parameters and {**case.path_parameters, "index": "library"}
            if isinstance(case.body, dict):
                case.body |= {name: known[name] for name in known if name in case.body and random.random() < 0.85}
                if "encoder" in case.body:
                    case.body["encoder"] = "classic"  # the others would be downloaded
            case.call_and_validate(server.address, headers={"Authorization": f"Bearer {TOKEN}"}, checks=checks)

        send()
        assert index.verify() == []
    assert "A request failed" not in caplog.text  # a job's failure shows in no reply here
