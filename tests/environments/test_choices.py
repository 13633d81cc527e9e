import sys

import pytest
from packaging.version import Version

from repro.environments.catalogue import Catalogue, Offer, nearest_first
from repro.environments.environment import EnvironmentUnavailableError
from repro.environments.interpreters import Interpreters
from repro.environments.provide import environment_for
from repro.environments.settings import load_settings
from tests.environments.shelf import report

RELEASES = "1.4.0 1.4.1 1.5.0 1.5.0.post1 1.9.0 1.9.1 2.0.0b1 3.2.0"


@pytest.mark.parametrize(
    ("wanted", "nearest"),
    [
        ("1.4.7", "1.4.1"),
        ("1.5.0", "1.5.0"),
        ("1.5", "1.5.0"),
        ("1.5.0.post3", "1.5.0.post1"),
        ("1.8.0", "1.9.0"),
        ("1.30", "1.9.1"),
        ("0.7", "1.4.0"),
        ("2.0.0", "2.0.0b1"),
        ("3.0.0", "3.2.0"),
        (None, "3.2.0"),
    ],
)
def test_the_nearest_release(wanted, nearest):
    offers = [Offer("package", Version(text), frozenset({11})) for text in RELEASES.split()]
    assert str(nearest_first(offers, wanted and Version(wanted))[0].version) == nearest


@pytest.fixture
def one_python(shelf, tmp_path, monkeypatch):
    """A machine with no interpreter but the running one, and a shim that fails as pyenv's do."""
    broken = tmp_path / "bin" / "python3.7"
    broken.parent.mkdir()
    broken.write_text("#!/bin/sh\nexit 127\n")
    broken.chmod(0o755)
    for name in ("PATH", "PYENV_ROOT", "XDG_DATA_HOME"):
        monkeypatch.setenv(name, str(broken.parent))


def test_a_python_on_the_machine_is_preferred_to_fetching_the_reporters(one_python):
    assert Interpreters(load_settings()).find(7) is None
    assert environment_for(report("numpy", "2.4.6", python="3.7.4")).python_version == sys.version.split()[0]


def test_a_python_that_cannot_be_had_is_named(one_python, shelf):
    shelf.add("mxnet-mkl", "1.2.1")
    with pytest.raises(EnvironmentUnavailableError, match=r"Python 3\.7 is not on this machine"):
        environment_for(report("mxnet", "1.2.1"))


def test_a_wheel_that_cannot_load_in_the_sandbox_is_not_offered(shelf):
    for package in ("mxnet", "mxnet-mkl"):
        shelf.add(package, "1.2.0")
        shelf.add(package, "1.2.1")
    catalogue = Catalogue(load_settings())
    plain, mkl = (catalogue.wheel_offers("mxnet", mkldnn=each) for each in (False, True))
    assert {str(offer.version) for offer in plain} == {"1.2.1"}
    assert {str(offer.version) for offer in mkl} == {"1.2.0", "1.2.1"}


def test_a_folder_that_cannot_be_searched_is_passed_over(one_python, monkeypatch):
    monkeypatch.setenv("PYENV_ROOT", "/" + "x" * 300)  # fails for root too, as a private folder does for others
    assert Interpreters(load_settings()).find(7) is None
