import signal

import pytest
from click.testing import CliRunner

from monitor.cli import ontarget
from monitor.core.errors import UserError


def test_init_writes_one_file():
    result = CliRunner().invoke(ontarget, ["init", "a.csv", "-c", "a.yaml", "--config", "b.yaml"])
    assert result.exit_code == 2
    assert "only one configuration file" in result.output


@pytest.mark.parametrize("command", ["run", "demo"])
def test_the_daemon_says_that_it_cannot_run_on_windows(command, monkeypatch):
    monkeypatch.delattr(signal, "SIGHUP")
    with pytest.raises(UserError, match="WSL"):
        CliRunner().invoke(ontarget, [command], catch_exceptions=False)
