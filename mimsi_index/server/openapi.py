"""The OpenAPI document, generated from the routes."""

from __future__ import annotations

import functools
import inspect
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from mimsi_index.server import results
from mimsi_index.server.jobs import Job
from mimsi_index.server.operations import Lane, Operation
from mimsi_index.server.overview import Overview
from mimsi_index.server.replies import Error
from mimsi_index.server.routes import OPERATIONS

Document = dict[str, Any]

_DESCRIPTION = (
    "Each method of the Python classes `Index` and `ClusterSet` is a POST, whose JSON body holds its arguments by name."
    " Give a write a `key`, and it can be sent again without being stored twice."
)
_INDEX: Document = {"$ref": "#/components/parameters/index"}
_INDEX_PARAMETER = {
    "name": "index",
    "in": "path",
    "required": True,
    "description": "The index's name: its folder's, without the suffix.",
    "schema": {"type": "string"},
}
_JOB: Document = {"name": "job", "in": "path", "required": True, "schema": {"type": "string"}}
_FILE = {"schema": {"type": "string", "format": "binary"}}


class _Portable(GenerateJsonSchema):
    """Keeps to what most generators of clients understand."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False  # or some would make a named type of every field

    def tuple_schema(self, schema: Any) -> Document:
        described = super().tuple_schema(schema)
        if places := described.pop("prefixItems", None):
            described["items"] = places[0] if places.count(places[0]) == len(places) else {"anyOf": places}
        return described


def document(indexes: list[str], root: str) -> Document:
    """`indexes` are examples of names. `root` is the path that the application is mounted at."""
    paths, schemas = _paths_and_schemas()
    index = _INDEX_PARAMETER | {"examples": {name: {"value": name} for name in indexes}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "mimsi-index", "version": "1", "description": _DESCRIPTION},
        "servers": [{"url": root or "/"}],
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "parameters": {"index": index},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


@functools.cache
def _paths_and_schemas() -> tuple[Document, Document]:
    responses = {path: operation.response for path, operation in OPERATIONS.items()}
    models = [results.model(kind.__name__, kind) for kind in (Error, Job, Overview)]
    models += [*(operation.request for operation in OPERATIONS.values()), *filter(None, responses.values())]
    _, found = models_json_schema(
        [(model, "validation") for model in models],
        ref_template="#/components/schemas/{model}",
        schema_generator=_Portable,
    )
    schemas = found["$defs"]
    paths = _own_paths()
    for path, operation in OPERATIONS.items():
        # In place, because some generators take a named schema's fields with defaults to be required.
        request, response = schemas.pop(operation.request.__name__), responses[path]
        method = _method(operation, request, response.__name__ if response else None)
        paths[f"/v1/{{index}}/{path}"] = {"post": method}
        if operation.lane is Lane.LONG:
            paths[f"/v1/{{index}}/{path}/job"] = {"post": _as_job(method)}
    return paths, schemas


def _method(operation: Operation, request: Document, response: str | None) -> Document:
    content = _json(response) if response else {operation.media_type or "*/*": _FILE}
    described = _route(operation.path.replace("/", "_"), inspect.getdoc(operation.function) or "", [_INDEX], content)
    described["tags"] = ["write" if operation.writes else "read"]
    described["requestBody"] = {"required": True, "content": {"application/json": {"schema": request}}}
    return described


def _as_job(method: Document) -> Document:
    name = method["operationId"]
    started = {"description": "The job has started.", "content": _json("Job")}
    responses = {"202": started, "default": method["responses"]["default"]}
    return method | {"operationId": f"start_{name}", "summary": f"`{name}` in the background.", "responses": responses}


def _own_paths() -> Document:
    job, fetch = [_INDEX, _JOB], "What the job's call would have answered. It can be fetched once."
    film = _route("film", "The film behind a `film_link`.", [_INDEX, _JOB | {"name": "ticket"}], {"video/*": _FILE})
    film["responses"]["206"] = {"description": "The range that was asked for.", "content": {"*/*": _FILE}}
    return {
        "/v1": {
            "get": _route("overview", "The indexes that the token may use, and the limits.", [], _json("Overview"))
        },
        "/v1/{index}/jobs/{job}": {
            "get": _route("job", "A job's state and progress.", job, _json("Job")),
            "delete": _route("cancel_job", "Stop a job and drop its result. What it has stored stays.", job, None),
        },
        "/v1/{index}/jobs/{job}/result": {"get": _route("job_result", fetch, job, {"*/*": _FILE})},
        "/v1/{index}/films/{ticket}": {"get": film | {"security": []}},
    }


def _route(name: str, docstring: str, parameters: list[Document], content: Document | None) -> Document:
    summary, _, rest = docstring.partition("\n\n")
    success = (
        {"200": {"description": "The result.", "content": content}} if content else {"204": {"description": "Done."}}
    )
    return {
        "operationId": name,
        "summary": summary,
        "description": rest,
        "parameters": list(parameters),
        "responses": success | {"default": {"description": "A refusal or a failure.", "content": _json("Error")}},
    }


def _json(schema: str) -> Document:
    return {"application/json": {"schema": {"$ref": f"#/components/schemas/{schema}"}}}
