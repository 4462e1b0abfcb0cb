"""The command line. A command imports what it needs when it runs, so `--help` starts at once."""

import gc
import os
import sys
import traceback

import click

from monitor.cli import (
    audit,
    backtest,
    check,
    compare,
    completion,
    compliance,
    exit_status,
    report,
    rows,
    run,
    silence,
    test_receiver,
    thresholds,
    validate,
)
from monitor.cli.demo.command import demo
from monitor.cli.init.command import init
from monitor.core.errors import UserError
from monitor.core.interruption import interrupted, watch_for_interruption
from monitor.core.printable import printable
from monitor.core.secrets import redact

# Imports make many lasting objects, which the default threshold would scan again and again.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 50_000


class _Commands(click.Group):
    """Reports a closed pipe as an error, and whatever fails after Ctrl-C as an interruption."""

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # click's own status, 1, would mean a breached target
            # Without this, the last flush would fail too.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(exit_status.ERROR)
        except Exception:
            if interrupted.is_set():
                raise click.Abort from None
            raise


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="ontarget", prog_name="ontarget")
def ontarget() -> None:
    """Tell whether a deployed model still meets its policy, while its true labels arrive late."""


ontarget.add_command(audit.audit)
ontarget.add_command(backtest.backtest)
ontarget.add_command(check.check)
ontarget.add_command(compare.compare)
ontarget.add_command(completion.completion)
ontarget.add_command(compliance.compliance)
ontarget.add_command(init)
ontarget.add_command(demo)
ontarget.add_command(report.report)
ontarget.add_command(rows.rows)
ontarget.add_command(run.run)
ontarget.add_command(silence.silence)
ontarget.add_command(test_receiver.test_receiver)
ontarget.add_command(thresholds.thresholds)
ontarget.add_command(validate.validate)


def main() -> None:
    # No matrix here is large, and BLAS threads would only spin on the cores that queries need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    watch_for_interruption()
    try:
        sys.exit(ontarget(prog_name="ontarget", standalone_mode=False))
    except click.ClickException as error:
        error.show()
    except click.Abort:
        click.echo("Interrupted.", err=True)
    except UserError as error:
        click.echo(printable(redact(f"Error: {error}")), err=True)
    except Exception:  # the interpreter's own status, 1, would mean a breached target
        click.echo(
            redact(f"A fault in ontarget; please report it.\n{traceback.format_exc()}"), err=True
        )
    finally:
        gc.freeze()  # or the interpreter spends a tenth of a second collecting them as it exits
    sys.exit(exit_status.ERROR)
