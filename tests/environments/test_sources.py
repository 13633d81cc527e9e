import pytest

from repro.environments import listings
from repro.environments.environment import EnvironmentUnavailableError
from repro.environments.provide import environment_for, releases
from repro.environments.sources import load_sources
from tests.environments.shelf import report


def test_pips_and_uvs_files_and_variables_are_merged(shelf, tmp_path, monkeypatch):
    first, second, third = (f"http://127.0.0.1:9/{name}" for name in "abc")
    (tmp_path / "pip.conf").write_text(
        f"[global]\nindex-url = {first}\n[install]\nextra_index_url = {second}\n"
        f"find-links =\n {shelf.folder}\n /absent\n file:///absent\n"
    )
    (tmp_path / "uv.toml").write_text(f'find-links = ["{tmp_path}"]\n')
    for name in ("PIP_NO_INDEX", "PIP_FIND_LINKS", "UV_NO_CONFIG"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    sources = load_sources()
    assert (sources.indexes, sources.find_links) == ((first, second), (tmp_path.as_uri(), shelf.folder.as_uri()))
    monkeypatch.setenv("UV_DEFAULT_INDEX", third)
    assert load_sources().indexes == (third, second)


def test_a_listing_is_cached_and_outlives_its_index(index, monkeypatch):
    expected = ["1.19.2", "1.19.5", "1.23.5", "2.4.6"]
    assert releases(report("numpy")) == releases(report("numpy")) == expected
    assert len(index.requests) == 1
    index.down = True
    monkeypatch.setattr(listings, "LISTING_SECONDS", 0)
    assert releases(report("numpy")) == releases(report("numpy")) == expected
    assert len(index.requests) == 2


def test_an_outage_is_remembered_and_not_blamed_on_the_report(index):
    index.down = True
    for framework in ("numpy", "jax"):
        with pytest.raises(EnvironmentUnavailableError, match="did not answer"):
            environment_for(report(framework))
    assert len(index.requests) == 1


def test_an_index_password_reaches_neither_the_cache_nor_an_error(shelf, index, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", index.url.replace("//", "//operator:hunter2@"))
    shelf.add("jax", "0.5.0", requires=["absent"])
    shelf.add("torch", "2.5.0+cpu")
    environment_for(report("torch", "2.5.0"))
    with pytest.raises(EnvironmentUnavailableError) as failure:
        environment_for(report("jax", "0.5.0"))
    assert "hunter2" not in str(failure.value)
    files = [path for path in shelf.cache.rglob("*") if path.is_file() and not path.is_symlink()]
    assert [path for path in files if b"hunter2" in path.read_bytes()] == []
