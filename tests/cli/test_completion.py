from click.testing import CliRunner

from monitor.cli import ontarget


def test_the_script_asks_for_completions_that_the_command_gives():
    script = CliRunner().invoke(ontarget, ["completion", "zsh"]).stdout
    assert "_ONTARGET_COMPLETE=zsh_complete" in script
    typed = {
        "_ONTARGET_COMPLETE": "zsh_complete",
        "COMP_WORDS": "ontarget init --thr",
        "COMP_CWORD": "2",
    }
    assert "--threshold" in CliRunner().invoke(ontarget, env=typed, prog_name="ontarget").stdout
