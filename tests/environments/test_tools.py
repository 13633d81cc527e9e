import pytest

from repro.environments.environment import EnvironmentUnavailableError
from repro.environments.tools import run_tool


def test_an_installers_error_names_no_address_and_no_folder():
    said = "cannot copy `/srv/ann/cache/x.whl` from https://ann:word@index.example/simple (linux/x86, lib/a/b.py)"
    with pytest.raises(EnvironmentUnavailableError) as raised:
        run_tool(["sh", "-c", "cat >&2; exit 1"], stdin=said)
    assert str(raised.value) == "sh failed: cannot copy `.../x.whl` from <address> (linux/x86, lib/a/b.py)"
