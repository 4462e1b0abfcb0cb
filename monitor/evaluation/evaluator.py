"""Evaluates a configured model: opens its backend, runs a cycle, and reports what goes wrong."""

import importlib
import threading
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import duckdb
import numpy as np

from monitor.backends.ledger.backend import Ledger
from monitor.backends.ledger.store import Ledgers
from monitor.config.root import Config
from monitor.core.errors import UserError
from monitor.core.interruption import interrupted
from monitor.core.results import Evaluation, OpenAlerts
from monitor.core.secrets import redact
from monitor.core.times import micros
from monitor.counts.decision_rule import DecisionRule
from monitor.evaluation.cycle import Count, Cycle, CycleResult
from monitor.evaluation.history import LearnedHistory
from monitor.metrics.windowed import WindowedMetrics
from monitor.sources.databases.connections import Connections
from monitor.sources.open import open_sources

if TYPE_CHECKING:
    from monitor.evaluation.advising import Adviser

# After a start the gauges come first: a large model's advice waits a cycle, and many take turns.
_ROWS_THAT_DELAY_A_START = 500_000
_MODELS_ADVISED_AT_ONCE = 20
_NOTHING_FIRING = OpenAlerts()


class _Local(NamedTuple):
    """An open ledger, and the cycle that runs on it."""

    ledger: Ledger
    cycle: Cycle


class Evaluator:
    """Evaluates one model again and again. It opens the backend when it first needs it."""

    def __init__(
        self,
        name: str,
        config: Config,
        ledgers: Ledgers,
        connections: Connections,
        adviser: "Adviser | None" = None,
    ) -> None:
        self._adviser = adviser
        self.name = name
        self.model = config.models[name]
        self._config = config
        self._ledgers = ledgers
        self._connections = connections
        self.history = LearnedHistory(self.model)
        self._open: _Local | None = None
        self._remote: Cycle | None = None
        self._cycles = 0

    def evaluate(
        self, at: datetime, open_alerts: OpenAlerts = _NOTHING_FIRING, *, advise: bool | None = True
    ) -> Evaluation:
        """With `advise` None, there is advice only if a target is past its limit."""
        self._ledgers.check_disk()
        generation = self._ledgers.generation
        try:
            return self._evaluate(at, open_alerts, advise)
        except UserError as error:
            if not self._ledgers.recover(self.name, generation, error.__cause__):
                raise
        return self._evaluate(at, open_alerts, advise)

    def _evaluate(self, at: datetime, open_alerts: OpenAlerts, advise: bool | None) -> Evaluation:
        analyse = partial(self._analyse, advise=advise)
        with self.explained():
            cycle = self._cycle()
            result = cycle.run(
                micros(at),
                self.decision_rule(),
                open_alerts,
                breakdowns=self.model.segments,
                analyse=analyse,
            )
            cycle.end_cycle()
            return result.evaluation

    def _analyse(
        self, windowed: WindowedMetrics, evaluation: Evaluation, count: Count, advise: bool | None
    ) -> Evaluation:
        deferred = advise and self._cycles < self._cycles_before_advice(evaluation)
        self._cycles += 1
        if advise is None or deferred:
            advise = any(each.status in ("breached", "at_risk") for each in evaluation.verdicts)
        if not advise:
            return evaluation
        from monitor.evaluation.advising import Adviser  # most checks never need to load it

        self._adviser = self._adviser or Adviser()
        return self._adviser.advise(windowed, evaluation, count)

    def _cycles_before_advice(self, evaluation: Evaluation) -> int:
        if not self._ledgers.persistent:  # a command, which has no later cycle
            return 0
        turn = list(self._config.models).index(self.name) // _MODELS_ADVISED_AT_ONCE
        if evaluation.rows["predictions"] >= _ROWS_THAT_DELAY_A_START:
            return max(turn, 1)
        return turn

    @property
    def ledger(self) -> Ledger:
        return self._local().ledger

    def look(self, at: int, asked_for: Collection[tuple[str, str]] = ()) -> CycleResult:
        """The verdicts at `at`, for a command that counts more. Call it inside `explained`."""
        return self._cycle().run(
            at, self.decision_rule(), _NOTHING_FIRING, breakdowns=None, asked_for=asked_for
        )

    def decision_rule(self) -> DecisionRule:
        return DecisionRule.of(self.model, self._connections.scalar)

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn the ledger's own failures into errors that say what to do."""
        try:
            with np.errstate(all="ignore"):
                yield
        except duckdb.OutOfMemoryException as error:
            self.close()
            raise UserError(
                "the ledger ran out of memory or disk;"
                f" raise `memory` or shorten `history`: {error}"
            ) from error
        except duckdb.Error as error:
            self.close()
            raise UserError(
                redact(f"the ledger in data_dir failed, and will be tried again: {error}")
            ) from error
        finally:
            if self._remote:
                self._remote.end_cycle()

    def close(self) -> None:
        if self._open:
            with suppress(duckdb.Error):
                self._ledgers.release(self._open.ledger.db)
        self._open = None

    def _cycle(self) -> Cycle:
        if self.model.compute == "local":
            return self._local().cycle
        if self._remote is None:
            from monitor.backends.engine.backend import Engine

            engine = Engine(self.name, self.model, self._connections)
            self._remote = Cycle(self.name, self.model, engine, self.history)
        return self._remote

    def _local(self) -> _Local:
        if self._open is None or not self._ledgers.holds(self._open.ledger.db):
            sources = open_sources(self.name, self._config, self._connections)
            db = self._ledgers.open(self.name)
            ledger = Ledger(db, self.model, sources, self._origin(), self._ledgers.persistent)
            self._open = _Local(ledger, Cycle(self.name, self.model, ledger, self.history))
        return self._open

    def _origin(self) -> str:
        """The model's databases, so that a ledger filled from others is not reused."""
        used = {rows.source for rows in (self.model.predictions, *self.model.label_sources)}
        sources = sorted(self._config.sources.items())
        return repr([url.get_secret_value() for name, url in sources if name in used])


@contextmanager
def evaluators(config: Config) -> Iterator[dict[str, Evaluator]]:
    """One for each model, keeping nothing."""
    # SciPy is slow to load, so it loads while the sources are read.
    threading.Thread(target=importlib.import_module, args=["scipy.special"]).start()
    with ExitStack() as stack:
        ledgers = stack.enter_context(closing(Ledgers(None, config.memory)))
        connections = stack.enter_context(closing(Connections(config)))
        yield {name: Evaluator(name, config, ledgers, connections) for name in config.models}


def evaluate_once(
    config: Config, at: datetime, *, advise: bool | None = False
) -> dict[str, Evaluation | UserError]:
    outcomes: dict[str, Evaluation | UserError] = {}
    with evaluators(config) as models:
        for name, evaluator in models.items():
            try:
                outcomes[name] = evaluator.evaluate(at, advise=advise)
            except UserError as error:
                if interrupted.is_set():
                    raise
                outcomes[name] = error
            evaluator.close()
    return outcomes
