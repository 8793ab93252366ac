import pytest

from mimsi_index.encoders import cache


@pytest.fixture
def models(tmp_path, monkeypatch):
    """A machine with no network and no models. Returns its folder of built models."""
    monkeypatch.setenv("MIMSI_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub" / "files"))
    monkeypatch.setattr(cache, "_loaded", {})
    return tmp_path / "cache" / "models"
