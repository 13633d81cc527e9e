import pytest

from repro.revisions import compare, layers


@pytest.fixture(autouse=True)
def private_layers(tmp_path, monkeypatch):
    """Releases come from the shared cache, but no test may find another's commits built already."""
    for module in (layers, compare):
        monkeypatch.setattr(module, "cache_folder", lambda: tmp_path / "revisions")
