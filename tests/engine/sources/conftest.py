import pytest

from tests.folders import Library


@pytest.fixture
def library(tmp_path):
    library = Library(tmp_path)
    with library.index:
        yield library
        assert library.index.verify() == []
