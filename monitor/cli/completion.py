import click
from click.shell_completion import get_completion_class


@click.command(epilog='Example: eval "$(ontarget completion bash)"')
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands and options in a shell."""
    completer = get_completion_class(shell)
    assert completer
    click.echo(
        completer(context.find_root().command, {}, "ontarget", "_ONTARGET_COMPLETE").source()
    )
