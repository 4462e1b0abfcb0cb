from datetime import datetime
from pathlib import Path

import click

from monitor.cli import options


@click.command(epilog="Example: ontarget check --at 2026-03-10T12:00:00Z --format json")
@options.config
@options.at
@options.output_format("table", "json")
def check(config_path: Path, at: datetime, output_format: str) -> None:
    """Evaluate every model once. Sends nothing and keeps nothing."""
