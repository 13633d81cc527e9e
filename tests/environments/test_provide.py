import socket
import subprocess
import sys
from pathlib import Path

import pytest

from repro.environments.environment import EnvironmentUnavailableError
from repro.environments.provide import environment_for, own_environment, releases
from tests.environments.shelf import report, run


def test_an_environment_is_complete_and_precompiled(shelf):
    environment = environment_for(report("numpy", "1.19.2"))
    assert run(environment, "import numpy; print(numpy.__version__)") == environment.version == "1.19.2"
    assert (environment.stand_in, environment.notes) == (False, ())
    assert environment.python_version == sys.version.split()[0]
    used = run(
        environment, "import os, sys, numpy; print(os.__file__, numpy.__file__, os.path.realpath(sys.executable))"
    )
    assert all(any(Path(path).is_relative_to(root) for root in environment.readable) for path in used.split())
    assert list(environment_for(report("numpy", "2.4.6")).python.parents[1].rglob("numpy/__pycache__/*.pyc"))


def test_a_cached_environment_needs_no_process_or_network(index, monkeypatch):
    first = environment_for(report("numpy", "1.20.0"))
    monkeypatch.delattr(subprocess, "Popen")
    monkeypatch.delattr(socket, "socket")
    second = environment_for(report("numpy", "1.20.0"))
    monkeypatch.undo()
    assert second == first


@pytest.fixture
def mxnet(shelf):
    shelf.add(
        "mxnet", "1.5.1", "1.7.0.post1", "1.7.0.post2", "1.8.0", "1.8.0.post0", "2.0.0b1", requires=["numpy<1.15"]
    )
    shelf.add("mxnet-mkl", "1.4.1", "1.5.1", requires=["numpy<1.15"])


@pytest.mark.parametrize(
    ("reported", "package", "note"),
    [
        ({"package": "mxnet-cu101mkl"}, "mxnet-mkl", "CPU build"),
        ({"package": "mxnet", "mkldnn": True}, "mxnet-mkl", None),
        ({"package": "mxnet-cu90"}, "mxnet", "CPU build"),
        ({"mkldnn": False}, "mxnet", None),
        ({}, "mxnet-mkl", "both paths"),
    ],
)
def test_the_mxnet_flavour(mxnet, reported, package, note):
    environment = environment_for(report("mxnet", "1.5.1", **reported))
    assert (environment.package, environment.stand_in, environment.packages["numpy"]) == (package, False, "1.23.5")
    assert [note in each for each in environment.notes] == ([True] if note else [])


def test_releases_keep_the_backend_and_each_can_be_built(mxnet):
    reported = report("mxnet", "1.4.1", package="mxnet-mkl")
    assert releases(reported) == ["1.4.1", "1.5.1", "1.7.0", "1.8.0"]
    built = [environment_for(reported, release=release) for release in releases(reported)[1:]]
    assert [(each.package, each.version, each.stand_in) for each in built] == [
        ("mxnet-mkl", "1.5.1", False),
        ("mxnet", "1.7.0.post2", False),
        ("mxnet", "1.8.0.post0", False),
    ]
    with pytest.raises(EnvironmentUnavailableError, match=r"mxnet 1\.6\.0"):
        environment_for(reported, release="1.6.0")


@pytest.mark.parametrize(
    ("reported", "version", "stand_in", "note"),
    [
        ({}, "2.4.6", False, "names no version"),
        ({"version": "1.19.4"}, "1.19.5", True, "nearest"),
        ({"version": "1.23.5", "nightly": True}, "1.23.5", True, "nightly"),
        ({"commit": "abc1234"}, "2.4.6", True, "commit"),
        ({"version": "1 --index-url x"}, "2.4.6", False, "names no version"),
    ],
)
def test_substitutions_are_stated(shelf, reported, version, stand_in, note):
    environment = environment_for(report("numpy", **reported))
    assert (environment.version, environment.stand_in) == (version, stand_in)
    assert note in environment.notes[0]


def test_a_release_that_does_not_install_is_stood_in_for(shelf):
    shelf.add("numpy", "2.4.5", requires=["absent"])
    environment = environment_for(report("numpy", "2.4.5"))
    assert (environment.version, environment.stand_in, len(shelf.built())) == ("2.4.6", True, 1)


def test_the_reporters_numpy_is_kept_where_it_works(mxnet, shelf):
    ran = [
        environment_for(report("mxnet", "1.5.1", numpy=numpy)).packages["numpy"]
        for numpy in ("1.19.2", "1.19.5", "2.4.6")
    ]
    assert ran == ["1.19.5", "1.19.5", "1.23.5"]
    assert len(shelf.built()) == 2


def test_only_allowed_imports_are_installed(shelf, monkeypatch):
    for name in ("scipy", "stranger", "in-house"):
        shelf.add(name, "1.0")
    monkeypatch.setenv("REPRO_ALLOWED_PACKAGES", "house=in-house")
    environment = environment_for(report(None, imports=("numpy", "scipy", "stranger", "house")))
    assert set(environment.packages) == {"numpy", "scipy", "in-house"}
    assert environment.notes == ("`stranger` is not on this runner's package allowlist, so it was not installed.",)


def test_source_packages_are_never_built_and_one_bad_import_costs_no_other(shelf):
    (shelf.folder / "pandas-1.0.tar.gz").write_bytes(b"")
    shelf.add("scipy", "1.0")
    environment = environment_for(report("numpy", "2.4.6", imports=("pandas", "scipy")))
    assert set(environment.packages) == {"numpy", "scipy"}
    assert "`pandas`" in environment.notes[0]


def test_tvm_gets_the_ffi_that_it_loads_with(shelf):
    shelf.add("apache-tvm", "0.25.0", requires=["apache-tvm-ffi"])
    shelf.add("apache-tvm-ffi", "0.1.12", "0.1.16")
    assert environment_for(report("tvm", "0.25.0")).packages["apache-tvm-ffi"] == "0.1.12"


def fetched(index, name):
    return [path for method, path in index.requests if method == "GET" and name in path and path.endswith(".whl")]


def test_a_cuda_torch_is_never_requested(shelf, index):
    shelf.add("torch", "2.5.0", "2.6.0", "2.5.0+cu121")
    with pytest.raises(EnvironmentUnavailableError, match="REPRO_TORCH_INDEX"):
        environment_for(report("torch", "2.5.0"))
    assert fetched(index, "torch") == []


def test_the_nearest_cpu_torch_stands_in(shelf):
    shelf.add("torch", "2.5.0", "2.4.0+cpu", "2.9.0+cpu")
    shelf.add("torchvision", "0.19.0")
    environment = environment_for(report("torch", "2.5.0", imports=("torch", "torchvision")))
    assert (environment.version, environment.stand_in, environment.packages["torch"]) == ("2.4.0", True, "2.4.0+cpu")
    assert "`torchvision` was left out" in environment.notes[1]
    assert environment_for(report("numpy", imports=("torch",))).packages["torch"] == "2.9.0+cpu"


def test_the_operators_torch_index_is_asked_for_torch_alone(shelf, index, monkeypatch, tmp_path):
    links = tmp_path / "links"
    links.mkdir()
    for wheel in list(shelf.folder.iterdir()):
        wheel.rename(links / wheel.name)
    shelf.add("torch", "2.5.0+cpu")
    for name, value in {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(links), "REPRO_TORCH_INDEX": index.url}.items():
        monkeypatch.setenv(name, value)
    assert environment_for(report("torch", "2.5.0")).packages["torch"] == "2.5.0+cpu"
    assert all("torch" in path for _, path in index.requests)


def test_a_dependency_cannot_bring_in_a_cuda_torch(shelf):
    shelf.add("torch", "2.5.0")
    shelf.add("einops", "1.0", requires=["torch"])
    environment = environment_for(report("numpy", "2.4.6", imports=("einops",)))
    assert set(environment.packages) == {"numpy"}
    assert "CUDA build" in environment.notes[0]


def test_the_download_budget(shelf, monkeypatch):
    shelf.add("numpy", "2.5.0", padding=300_000)
    monkeypatch.setenv("REPRO_DOWNLOAD_MB", "0.2")
    with pytest.raises(EnvironmentUnavailableError, match=r"needs 0\.3 MB .* allows 0\.2"):
        environment_for(report("numpy", "2.5.0"))
    assert shelf.built() == []


def test_a_bad_setting_is_named(shelf, monkeypatch):
    monkeypatch.setenv("REPRO_CACHE_MB", "lots")
    with pytest.raises(EnvironmentUnavailableError, match="REPRO_CACHE_MB"):
        environment_for(report())


def test_an_own_environment_is_described_without_importing_anything(shelf):
    shelf.add("mxnet-mkl", "1.5.1")
    built = environment_for(report("mxnet", "1.5.1"))
    next(built.python.parents[1].rglob("mxnet_mkl/__init__.py")).write_text("raise SystemExit(1)")
    own = own_environment(built.python, "mxnet")
    assert (own.python, own.package, own.version, own.readable) == (built.python, "mxnet-mkl", "1.5.1", built.readable)
    assert "lists no `torch`" in own_environment(built.python.parents[1], "torch").notes[0]


def test_an_own_environment_that_is_none(tmp_path):
    with pytest.raises(EnvironmentUnavailableError, match="no Python interpreter"):
        own_environment(tmp_path / "absent", None)
    with pytest.raises(EnvironmentUnavailableError, match="not a Python interpreter"):
        own_environment(Path("/bin/true"), None)
