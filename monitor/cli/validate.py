from pathlib import Path

import click

from monitor.cli import options


@click.command(epilog="Example: ontarget validate -c production.yaml")
@options.config
def validate(config_path: Path) -> None:
    """Check the configuration, without connecting to anything."""
    from monitor.config.load import load_config

    config = load_config(config_path)
    counts = {
        "model": len(config.models),
        "target": sum(len(model.targets) for model in config.models.values()),
        "receiver": len(config.receivers),
    }
    summary = ", ".join(f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
    click.echo(f"{config_path} is valid: {summary}.")
