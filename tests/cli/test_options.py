import signal

import pytest
from click.testing import CliRunner

from monitor.cli import ontarget
from monitor.core.errors import UserError

CONFIGURED = [
    name
    for name, each in ontarget.commands.items()
    if any("--config" in p.opts for p in each.params)
]


@pytest.mark.parametrize("command", CONFIGURED)
def test_a_second_configuration_is_refused(command):
    result = CliRunner().invoke(ontarget, [command, "-c", "first.yaml", "--config", "second.yaml"])
    assert result.exit_code == 2
    assert "only one configuration file" in result.output


@pytest.mark.parametrize("command", ["run", "demo"])
def test_the_daemon_says_that_it_cannot_run_on_windows(command, monkeypatch):
    monkeypatch.delattr(signal, "SIGHUP")
    with pytest.raises(UserError, match="WSL"):
        CliRunner().invoke(ontarget, [command], catch_exceptions=False)
