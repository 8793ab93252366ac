"""Tokens, browsers, and the server's own files."""

import re

import pytest

from mimsi_index import Index, InvalidInput
from mimsi_index.server import Server, Token, create_app
from mimsi_index.server.routes import OPERATIONS
from tests import review_library
from tests.collection import picture
from tests.server.conftest import TOKEN, Client, upload


@pytest.mark.parametrize("token", [None, "wrong", TOKEN[:-1]])
def test_every_route_with_data_needs_the_token(server, token):
    with Client(server, token) as client:
        replies = [client.post(f"/v1/library/{path}?token={TOKEN}", json={}) for path in OPERATIONS]
        replies += [client.get(path) for path in ("/v1", "/v1/library/jobs/1", "/v1/library/jobs/1/result")]
        replies.append(client.post("/v1/unknown/query", json={}))
    assert {(reply.status_code, reply.json()["error"]) for reply in replies} == {(401, "Unauthorized")}


def test_a_token_for_one_index_does_not_learn_of_the_others(library, index):
    tokens = [TOKEN, Token("own", index="test", user="ann")]
    with Server(create_app([library, index], tokens)) as server, Client(server) as all_, Client(server, "own") as own:
        assert [served["name"] for served in all_.get("/v1").json()["indexes"]] == ["library", "test"]
        overview = own.get("/v1").json()
        assert ([served["name"] for served in overview["indexes"]], overview["user"]) == (["test"], "ann")
        assert own.post("/v1/test/info").json()["images"] == len(index)
        hidden, unknown = own.post("/v1/library/info"), own.post("/v1/unknown/info")
        assert hidden.status_code == 404 and hidden.text.replace("library", "unknown") == unknown.text


def test_a_token_for_reading_changes_nothing(library, tmp_path):
    review_library.add_scene(library, tmp_path)
    first, second = library.ids()[:2]
    library.feedback("red", first, second)
    before = library.info().generation
    usual = {"ref": first, "refs": [first], "image": first, "text": "red", "concept": "red", "cluster_set": "land"}
    usual |= {"name": "forest", "receipts": [1], "scene": library.ids()[-1], "x": 1, "y": 1}
    with Server(create_app(library, Token(TOKEN, readonly=True))) as server, Client(server) as client:
        statuses = {}
        for path, operation in OPERATIONS.items():
            fields = operation.request.model_fields
            wanted = [name for name in fields if name in usual and (fields[name].is_required() or name == "concept")]
            statuses[path] = client.ask(path, **{name: usual[name] for name in wanted}).status_code
    assert {path for path in statuses if statuses[path] == 403} == {
        path for path in statuses if OPERATIONS[path].writes
    }
    assert list(statuses.values()).count(200) > 30 and max(statuses.values()) < 500
    assert library.info().generation == before


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "127.0.0.1:9000", "Origin": "http://127.0.0.1:9000"}, 200),
        ({"Host": "photos.example"}, 403),
        ({"Host": "localhost.example"}, 403),
        ({"Origin": "http://photos.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "127.0.0.1:9000", "Origin": "http://127.0.0.1:9001"}, 403),
        ({"Mimsi-Index": "another"}, 409),
    ],
)
def test_without_tokens_only_this_machines_own_programs_are_served(library, headers, status):
    with Server(create_app(library, None)) as server, Client(server, None) as client:
        assert client.ask("info", headers).status_code == status


def test_an_empty_list_of_tokens_admits_nobody(library):
    with Server(create_app(library, [])) as server, Client(server, None) as client:
        assert client.ask("info").status_code == 401


def test_bad_settings_are_refused(library, tmp_path):
    for tokens, message in [
        ("", "secret"),
        ([Token("a", index="other")], "'other'"),
        ([Token("a"), Token("a", readonly=True)], "same secret"),
    ]:
        with pytest.raises(InvalidInput, match=message):
            create_app(library, tokens)
    with Index.create(tmp_path / "library.other", "vectors") as twin, pytest.raises(InvalidInput, match="both"):
        create_app([library, twin], TOKEN)


def test_no_argument_names_a_file(client, library, tmp_path):
    """Whether a file or a link exists makes no difference to any answer."""
    place, link = tmp_path / "outside.png", tmp_path / "link"
    review_library.add_scene(library, tmp_path)
    table = f"path,tag\n{place},red\n{link}/red-0.png,red\n{library.ids()[0]},red\n".encode()
    requests = [
        ("thumbnail", {"ref": str(place)}),
        ("get", {"ref": str(tmp_path / "pictures" / "red-0.png")}),
        ("query", {"like": str(place)}),
        ("query", {"like": [str(place)], "unlike": str(place)}),
        ("query", {"like": {"picture": str(place)}}),
        ("annotate", {"image": str(place)}),
        ("explain", {"concept": "red", "image": str(place)}),
        ("add_images", {"ids": "new", "images": str(place)}),
        ("add_images", {"ids": "new", "images": upload(bytes(place))}),
        ("ids", {"where": {"$or": [{"$folder": str(link)}, {"$id": str(place)}]}}),
        ("ids", {"where": {"$film": f"{link}/red-0.png", "$not": {"$scene": str(place)}}}),
        ("ids", {"where": {"$folder": "."}}),
        ("annotate_many", {"refs": [str(place)]}),
        ("tiles", {"scene": f"{link}/../scene.png"}),
        ("clusters/raster", {"cluster_set": "land", "scene": str(place)}),
        ("import_labels", {"table": upload(table), "dry_run": True}),
        ("import_labels", {"sources": str(place)}),
        ("export_tags", {"target": str(place)}),
        ("reencode", {"encoder": str(link)}),
        ("add", {"paths": str(place)}),
    ]
    before = [client.ask(method, **arguments) for method, arguments in requests]
    picture("red").save(place)
    link.symlink_to(tmp_path / "pictures")
    assert [client.ask(method, **arguments).text for method, arguments in requests] == [own.text for own in before]
    assert [method for (method, _), own in zip(requests, before, strict=True) if own.is_success] == [
        "ids",
        "ids",
        "import_labels",
    ]


def test_no_reply_tells_where_the_index_is(library, tmp_path):
    with review_library.reopen(library) as own, Server(create_app(own, TOKEN)) as server, Client(server) as client:
        replies = [client.ask("info"), client.ask("import_labels", table=upload(b""))]
        own.close()
        replies.append(client.ask("info"))
    assert replies[2].json() == {"error": "InvalidInput", "message": "library.mimsi was closed. Open it again."}
    assert not any(re.search(r"[/\\]", reply.json().get("message") or reply.json()["path"]) for reply in replies)
