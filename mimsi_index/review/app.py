"""The Flask application: the page's files, the routes under /api, and errors as one sentence."""

from __future__ import annotations

import zlib
from pathlib import Path

from flask import Flask, Response, send_from_directory
from flask.json.provider import DefaultJSONProvider
from werkzeug.exceptions import HTTPException

from mimsi_index import Busy, InvalidInput, MimsiError, NotFound
from mimsi_index.review import answers, classes, concepts, pictures, searching
from mimsi_index.review.guards import guards
from mimsi_index.review.session import MAX_FIELDS, MAX_UPLOAD, Session
from mimsi_index.serialising import plain

MAX_REQUEST = MAX_UPLOAD + MAX_FIELDS

_STATIC = Path(__file__).with_name("static")
_YEAR = 365 * 24 * 3600
_STATUS = {NotFound: 404, InvalidInput: 400, Busy: 503}
_SENTENCES = {
    413: f"The request is too large. A picture may take {MAX_UPLOAD >> 20} MB at most.",
    500: "The server met an unexpected error. Its terminal has the details.",
}


class _Results(DefaultJSONProvider):
    """Lets a route return the library's results as they are."""

    default = staticmethod(plain)


def create_app(session: Session) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config.update(SESSION=session, MAX_CONTENT_LENGTH=MAX_REQUEST, MAX_FORM_MEMORY_SIZE=MAX_FIELDS)
    app.json = _Results(app)
    app.config["THUMBNAILS"] = pictures.thumbnail_cache(session.index)
    app.register_blueprint(guards)
    for module in (answers, classes, concepts, pictures, searching):
        app.register_blueprint(module.routes, url_prefix="/api")
    # The files' address changes whenever one of them does, so a browser may keep them for good.
    folder = f"static-{zlib.crc32(b''.join(path.read_bytes() for path in sorted(_STATIC.rglob('*.*')))):08x}"
    page = (_STATIC / "index.html").read_text("utf-8").replace('"static/', f'"{folder}/')
    app.add_url_rule("/", "page", lambda: page)
    app.add_url_rule(f"/{folder}/<path:name>", "asset", _asset)
    app.register_error_handler(MimsiError, _library_error)
    app.register_error_handler(HTTPException, _http_error)
    return app


def _asset(name: str) -> Response:
    # Windows may register .js as text/plain, which a browser refuses to run as a module.
    mimetype = "text/javascript" if name.endswith(".js") else None
    return send_from_directory(_STATIC, name, mimetype=mimetype, max_age=_YEAR)


def _library_error(error: MimsiError) -> Response:
    return _sentence(str(error), next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 500))


def _http_error(error: HTTPException) -> Response:
    code = error.code or 500
    return _sentence(_SENTENCES.get(code, error.description or error.name), code)


def _sentence(text: str, status: int) -> Response:
    return Response(text.encode(errors="replace"), status, mimetype="text/plain")
