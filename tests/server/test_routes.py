"""The routes give what Python gives, and cover all of it."""

import base64
import inspect
import io
import json
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import pytest
from PIL import Image
from starlette.applications import Starlette
from starlette.routing import Mount

from mimsi_index import ClusterSet, Index
from mimsi_index.serialising import to_json
from mimsi_index.server import Server, create_app
from mimsi_index.server.operations import Operation
from mimsi_index.server.routes import NOT_SERVED, OPERATIONS
from tests import review_library
from tests.cameras import write_film
from tests.collection import picture
from tests.server.conftest import TOKEN, Client, upload

# These store nothing that a second call could store again.
WRITES_WITHOUT_KEY = {"compact", "refresh", "verify", "export_xmp", "audit", "clusters/audit"}


def as_sent(value):
    return json.loads(to_json(value))


def test_every_public_method_has_a_route_or_a_reason():
    public = {name for name in dir(Index) if not name.startswith("_")}
    public |= {f"clusters/{name}" for name in dir(ClusterSet) if not name.startswith("_")}
    assert public - OPERATIONS.keys() == NOT_SERVED.keys()


def test_the_routes_that_take_a_key_are_the_writes():
    keyed = {path for path, own in OPERATIONS.items() if "key" in own.request.model_fields} - {"history", "clusters"}
    writes = {path for path, own in OPERATIONS.items() if own.writes}
    assert keyed <= writes and writes - keyed <= WRITES_WITHOUT_KEY


@pytest.mark.parametrize("annotation", [Path.__name__, Any.__name__, "str | Path", "list[Any]"])
def test_a_parameter_that_could_name_a_file_gets_no_route_by_accident(annotation):
    def method(index: "Index", source) -> "None": ...

    method.__annotations__["source"] = annotation
    with pytest.raises(TypeError, match="needs a form"):
        assert Operation(method).request


def test_the_document_describes_every_route(server, client):
    with Client(server, token=None) as anyone:
        text = anyone.get("/openapi.json").text
    paths = json.loads(text)["paths"]
    assert "library" not in json.loads(text)["components"]["parameters"]["index"]["examples"]
    assert "library" in client.get("/openapi.json").json()["components"]["parameters"]["index"]["examples"]
    assert all(paths[f"/v1/{{index}}/{path}"]["post"]["summary"] for path in OPERATIONS)
    query = paths["/v1/{index}/query"]["post"]["requestBody"]["content"]["application/json"]["schema"]["properties"]
    assert list(query) == list(inspect.signature(Index.query).parameters)[1:]
    assert (query["k"]["default"], query["k"]["maximum"]) == (20, 10_000)


def test_searches_give_what_python_gives(client, library, tmp_path):
    first, second = library.ids()[:2]
    vector, outside = [1, 0, 0] * 4, picture("blue", 99)
    folder = {"$not": {"$folder": str(tmp_path / "elsewhere")}, "$folder": [str(tmp_path / "pictures")]}
    for sent, given in [
        ({"text": "red", "k": 3, "where": {"album": "zoo"}},) * 2,
        ({"text": "red", "where": folder},) * 2,
        ({"like": first, "box": [0, 0, 0.5, 0.5]},) * 2,
        ({"like": vector}, {"like": [float(value) for value in vector]}),
        ({"like": {"picture": upload(outside)}}, {"like": outside}),
        (
            {"like": [first, {"picture": upload(outside)}], "unlike": second},
            {"like": [first, outside], "unlike": second},
        ),
    ]:
        hits = client("query", **sent)["hits"]
        assert hits and hits == as_sent(library.query(**given))


def test_an_upload_is_read_however_its_base64_is_written(client):
    plain = upload(picture("blue", 99))
    content = base64.b64decode(plain)
    forms = [base64.encodebytes(content).decode(), base64.urlsafe_b64encode(content).decode().rstrip("=")]
    for form in *forms, f"data:image/png;base64,{plain}":
        assert client("query", like={"picture": form}) == client("query", like={"picture": plain})


def test_adding_answering_and_undoing(client, library):
    report = client("add_images", ids=[7, "eight"], images=[upload(picture("red", 7)), upload(b"no picture")])
    assert report["ids"] == ["7"] and report["skipped"][0][0] == "eight"
    receipt = client("feedback", concept="warm", relevant=[7], regions={"7": [0, 0, 0.5, 1]}, user="ann", key="k")
    assert (
        client("feedback", key="k", user="ann", regions={"7": [0, 0, 0.5, 1]}, relevant=[7], concept="warm") == receipt
    )
    assert [receipt] == as_sent(library.history()) == client("history", since=receipt["time"])["result"]
    assert client("judgments", concept="warm")["result"] == as_sent(library.judgments("warm"))
    assert client("undo", receipt=receipt["id"])["undoes"] == [receipt["id"]]
    assert client("remove", refs="7") == {"result": None} and "7" not in library


def test_feedback_takes_the_words_of_a_search_under_the_name_that_query_gives_them(client, library):
    assert client("feedback", text="tiger", relevant=library.ids()[:1])["concepts"] == ["tiger"]
    assert client.ask("feedback", text="tiger", concept="lion", relevant=library.ids()[:1]).status_code == 400


def test_cluster_sets_and_their_maps(client, library, tmp_path):
    scene, land = review_library.add_scene(library, tmp_path)
    tile = library.tiles(scene)[0]
    created = client("create_clusters", name="a/b", seeds={"x": tile, "y": library.ids()[:2]}, key="c")
    renamed = client("clusters/rename", cluster_set="a/b", new_name="other", key="r")
    assert client("clusters/rename", cluster_set="a/b", new_name="other", key="r") == renamed
    client("delete_clusters", name="other")
    assert (
        client("create_clusters", name="a/b", seeds={"x": tile, "y": library.ids()[:2]}, key="c")["id"] == created["id"]
    )
    assert client("clusters/counts", cluster_set="land")["result"] == land.counts()
    assert client("tiles", scene=tile) == client("tiles", scene=client("scenes")["result"][0])
    assert client("clusters/raster", cluster_set="land", scene=tile)["classes"] == land.raster().classes.tolist()
    assert Image.open(io.BytesIO(client("clusters/export_map", cluster_set="land"))).size == land.raster().image().size


def test_exports_are_downloads_that_leave_nothing_behind(library, tmp_path, monkeypatch):
    library.label({library.ids()[0]: "red"})
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    library.export_answers(tmp_path / "answers.jsonl")
    with Server(create_app(library, TOKEN)) as server, Client(server) as client:
        answers = client.ask("export_answers", format="jsonl")
        assert answers.content == (tmp_path / "answers.jsonl").read_bytes()
        assert "answers.jsonl" in answers.headers["Content-Disposition"]
        assert json.loads(answers.headers["Mimsi-Report"])["rows"] == 1
        assert any(
            name.endswith("red-0.png.xmp") for name in zipfile.ZipFile(io.BytesIO(client("export_xmp"))).namelist()
        )
        (tmp_path / "whole.zip").write_bytes(client("export"))
        assert client.ask("export_answers", concepts="unknown").status_code == 404
    assert not list(scratch.iterdir()) and not list(tmp_path.rglob("*.xmp"))
    with Index.import_from(tmp_path / "copy.mimsi", tmp_path / "whole.zip") as copy:
        assert copy.ids() == library.ids()


def test_an_uploaded_table_of_labels(client, library, tmp_path):
    table = upload(f"file;tag\nred-0.png;red\n{tmp_path / 'pictures' / 'blue-0.png'};blue\nnone.png;red\n".encode())
    report = client("import_labels", table=table, key="k")
    assert (report["relevant"], report["unmatched"][0]["source"]) == (2, "labels.csv")
    assert client("import_labels", table=table, key="k") == report and len(library.history()) == 1


def test_a_thumbnail_is_never_stale_and_never_outlives_its_image(client, library, tmp_path):
    path = tmp_path / "pictures" / "red-0.png"
    own = library.get(path).id
    (before,) = client("images", refs=[own, "unknown"])["result"]
    assert Image.open(io.BytesIO(client("thumbnail", ref=own))).size == (96, 64)
    with Server(create_app(library, TOKEN)) as restarted, Client(restarted) as other:
        assert other("images", refs=[own])["result"] == [before]
    with Image.open(path) as image:
        image.resize((192, 128)).save(path)
    assert client("images", refs=[own])["result"][0]["version"] != before["version"]
    assert Image.open(io.BytesIO(client("thumbnail", ref=own))).size == (192, 128)
    library.remove(own, purge=True)
    assert client.ask("thumbnail", ref=own).status_code == 404


def test_a_film_is_played_in_ranges_without_a_token_while_its_frame_is_in_the_index(server, client, library, tmp_path):
    write_film(film := tmp_path / "film.mp4", [picture("red", 50), picture("blue", 51)])
    frame = library.add(film).ids[0]
    url = client("film_link", ref=frame)["url"]
    library.update(still := library.ids()[0], {"frame.time": 0})
    assert client.ask("film_link", ref=still).status_code == 400
    with Client(server, token=None) as player:
        part = player.get(url, headers={"Range": "bytes=10-19"})
        assert (part.status_code, part.headers["Content-Type"], part.content) == (
            206,
            "video/mp4",
            film.read_bytes()[10:20],
        )
        assert player.get(f"{url}x").status_code == 404
        library.remove(frame)
        assert player.get(url).status_code == 404


def test_a_file_name_that_is_not_utf8_can_be_listed(client, library, tmp_path):
    path = Path(f"{tmp_path}/caf\udce9.png")
    try:
        picture("red", 77).save(path)
    except (OSError, UnicodeError):
        pytest.skip("this file system takes only UTF-8 names")
    (own,) = library.add(path).ids
    assert client("query", like=own, k=1, where={"$id": own, "$folder": str(tmp_path)})["hits"][0]["path"] == str(path)


def test_a_host_mounts_the_application_in_its_own(library):
    host = Starlette(routes=[Mount("/search", create_app({"mine": library}, TOKEN))])
    with Server(host) as server, Client(server) as client:
        assert len(client.post("/search/v1/mine/query", json={"text": "red", "k": 2}).json()["hits"]) == 2
        assert client.get("/search/openapi.json").json()["servers"] == [{"url": "/search"}]
