"""One run of `ontarget backtest`: the times to replay, and every model replayed at them."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta

from monitor.config.root import Config
from monitor.core.errors import UserError
from monitor.core.results import Evaluation
from monitor.evaluation.backtest import Backtest, Detail, backtest, steps
from monitor.evaluation.evaluator import evaluators

MOST_STEPS = 100_000
_DEFAULT_PERIOD = timedelta(days=30)


def replay_times(start: datetime | None, end: datetime | None, step: timedelta) -> list[datetime]:
    end = end or datetime.now(UTC).replace(microsecond=0)
    start = start or end - _DEFAULT_PERIOD
    if start > end:
        raise UserError("--from is later than --to")
    if (end - start) / step > MOST_STEPS:
        raise UserError(f"that is more than the limit of {MOST_STEPS:,} steps; use a longer --step")
    return steps(start, end, step)


def replay_all(
    config: Config, times: Sequence[datetime], detail: Detail, on_step: Callable[[Evaluation], None]
) -> list[Backtest]:
    # Replaying takes every row's past, which only the ledger holds.
    local = {
        name: model.model_copy(update={"compute": "local"}) for name, model in config.models.items()
    }
    results = []
    with evaluators(config.model_copy(update={"models": local})) as models:
        for name, evaluator in models.items():
            try:
                results.append(backtest(evaluator, times, detail, on_step, config.receivers))
            except UserError as error:
                raise UserError(f"model {name}: {error}") from error
            evaluator.close()
    return results
