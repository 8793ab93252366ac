import base64
import io

import httpx2
import pytest

from mimsi_index.server import Server, create_app
from tests import review_library

TOKEN = "the-token"


class Client(httpx2.Client):
    """Calls the routes of one index on a loopback server."""

    def __init__(self, server, token=TOKEN, index="library"):
        headers = {} if token is None else {"Authorization": f"Bearer {token}"}
        super().__init__(base_url=server.address, headers=headers, trust_env=False, timeout=120)
        self.index = index

    def ask(self, method, /, headers=None, **arguments):
        return self.post(f"/v1/{self.index}/{method}", json=arguments, headers=headers)

    def __call__(self, method, /, **arguments):
        response = self.ask(method, **arguments)
        assert response.status_code == 200, response.text
        return response.json() if response.headers["content-type"] == "application/json" else response.content


def upload(content):
    if not isinstance(content, bytes):
        content.save(file := io.BytesIO(), "PNG")
        content = file.getvalue()
    return base64.b64encode(content).decode()


@pytest.fixture
def library(tmp_path):
    with review_library.create(tmp_path, each=3) as index:
        yield index


@pytest.fixture
def server(library):
    with Server(create_app(library, TOKEN)) as server:
        yield server


@pytest.fixture
def client(server):
    with Client(server) as client:
        yield client
