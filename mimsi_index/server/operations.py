"""One route: a public method, with the request and the response that its signature and docstring describe."""

from __future__ import annotations

import enum
import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, Field
from starlette.responses import Response

from mimsi_index import ClusterSet, Index
from mimsi_index.results import Progress
from mimsi_index.serialising import to_json
from mimsi_index.server import arguments, replies, results
from mimsi_index.server.files import Download, Scratch
from mimsi_index.server.served import Served


class Lane(enum.Enum):
    """Each lane has threads of its own, so that a search never waits behind thumbnails, a lock or an export."""

    READ = enum.auto()
    PICTURE = enum.auto()
    WRITE = enum.auto()
    LONG = enum.auto()


@dataclass
class Operation:
    """`function` is a method of `Index` or `ClusterSet`, or a function that first takes one of those or a `Served`.

    `fixed` holds arguments that a request may not choose. `download` is the name of the file that the function
    writes to its first argument; it may contain `{format}`. `media_type` is for a function that returns bytes.
    """

    function: Callable[..., Any]
    writes: bool = False
    lane: Lane | None = None
    fixed: Mapping[str, Any] = field(default_factory=dict)
    download: str | None = None
    media_type: str | None = None

    def __post_init__(self) -> None:
        self._parameters = inspect.signature(self.function).parameters
        first = next(iter(self._parameters.values()))
        owner = ClusterSet if self.function is getattr(ClusterSet, self.function.__name__, None) else Index
        self._owner = owner.__name__ if first.annotation is first.empty else first.annotation
        self.name = self.function.__name__
        self.path = f"clusters/{self.name}" if self._owner == ClusterSet.__name__ else self.name
        self._title = self.path.replace("/", "_").title().replace("_", "")
        if self.lane is None:
            is_long = "progress" in self._parameters or self.download
            self.lane = Lane.LONG if is_long else Lane.WRITE if self.writes else Lane.READ

    @functools.cached_property
    def request(self) -> type[BaseModel]:
        hidden = [*self.fixed, *(list(self._parameters)[1:2] if self.download else ())]
        more = {}
        if self._owner == ClusterSet.__name__:
            more["cluster_set"] = str, Field(description="The name of the cluster set.")
        return arguments.model(f"{self._title}Request", self.function, hidden, **more)

    @property
    def response(self) -> type[BaseModel] | None:
        """None if the response is not JSON."""
        if self.download or self.media_type:
            return None
        return results.model(f"{self._title}Response", results.returned_type(self.function))

    def run(self, served: Served, given: dict[str, Any], progress: Progress | None = None) -> Response:
        """Call the function, and answer with its result or its error."""
        try:
            return self._respond(served, given | dict(self.fixed), progress)
        except Exception as error:
            return replies.of_error(error, [served.index.path])

    def _respond(self, served: Served, given: dict[str, Any], progress: Progress | None) -> Response:
        if "progress" in self._parameters:
            given["progress"] = progress
        if isinstance(given.get("scene"), str):
            given["scene"] = served.scene(given["scene"])
        call = functools.partial(self.function, self._receiver(served, given))
        if self.download:
            return self._downloaded(call, given, self.download)
        result = call(**given)
        if self.media_type:
            return Response(result, media_type=self.media_type)
        return replies.as_json(result if self._field is None else {self._field: result})

    @functools.cached_property
    def _field(self) -> str | None:
        return results.field_for(results.returned_type(self.function))

    def _receiver(self, served: Served, given: dict[str, Any]) -> Served | Index | ClusterSet:
        if self._owner == ClusterSet.__name__:
            return served.index.clusters(given.pop("cluster_set"), key=given.get("key"))
        return served if self._owner == Served.__name__ else served.index

    def _downloaded(self, call: Callable[..., Any], given: dict[str, Any], pattern: str) -> Response:
        usual = self._parameters["format"].default if "format" in self._parameters else None
        scratch, name = Scratch(), pattern.format(format=given.get("format") or usual or "csv")
        with scratch as folder:
            report = call(folder / name, **given)
        return Download(scratch, name, {} if report is None else {"Mimsi-Report": to_json(report)})
