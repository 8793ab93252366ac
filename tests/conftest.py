import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from mimsi_index import Index
from tests.collection import Collection

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public benchmark data."""
    if "MIMSI_DATA" not in os.environ:
        pytest.skip("MIMSI_DATA does not name the folder of public benchmark data")
    return Path(os.environ["MIMSI_DATA"])


@pytest.fixture(scope="session")
def collection():
    return Collection.generate(240)


@pytest.fixture
def index(tmp_path, collection):
    """An open index of `collection`."""
    with Index.create(tmp_path / "test.mimsi", encoder="vectors") as index:
        collection.add_to(index)
        yield index


@pytest.fixture
def mimsi():
    """Runs the command line in this process, and checks its exit code."""
    from click.testing import CliRunner

    from mimsi_index.cli import main

    def run(*words, code=0, input=None):
        result = CliRunner().invoke(main, list(map(str, words)), input, prog_name="mimsi", catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run
