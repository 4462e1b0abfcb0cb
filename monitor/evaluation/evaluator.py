"""Evaluates a configured model: brings its ledger up to date, reads far enough back, and assesses it."""

import importlib
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

import duckdb
import numpy as np

from monitor.backends.inventory import Inventory
from monitor.backends.ledger.backend import Ledger
from monitor.backends.ledger.store import Ledgers
from monitor.config.model import Threshold, ThresholdQuery
from monitor.config.root import Config
from monitor.core.errors import UserError
from monitor.core.interruption import interrupted
from monitor.core.results import Evaluation, OpenAlerts
from monitor.core.secrets import redact
from monitor.core.times import DAY, micros
from monitor.evaluation.cycle import Assessor, Cuts, history_needed
from monitor.metrics.windowed import WindowedMetrics
from monitor.sources.databases.connections import Connections
from monitor.sources.open import open_sources

if TYPE_CHECKING:
    from monitor.backends.engine.backend import Engine
    from monitor.evaluation.advising import Adviser

LONGEST_HISTORY = 36_500 * DAY
_ROWS_THAT_DELAY_A_START = 500_000
_MODELS_ADVISED_AT_ONCE = 20
_NOTHING_FIRING = OpenAlerts()


class Evaluator:
    def __init__(
        self, name: str, config: Config, ledgers: Ledgers, connections: Connections, adviser: "Adviser | None" = None
    ) -> None:
        self._adviser = adviser
        self.name, self.model = name, config.models[name]
        self._config, self._ledgers, self._connections = config, ledgers, connections
        self._open: tuple[Ledger, Assessor] | None = None
        self._remote: tuple[Engine, Assessor] | None = None
        self.history = history_needed(self.model, 0)
        self._searched_back_at: int | None = None
        self._cycles = 0
        self._newest: int | None = None

    def evaluate(
        self, at: datetime, open_alerts: OpenAlerts = _NOTHING_FIRING, *, advise: bool | None = True
    ) -> Evaluation:
        """With `advise` None, there is advice only if a target is past its limit."""
        self._ledgers.tend()
        generation = self._ledgers.generation
        try:
            return self._evaluate(at, open_alerts, advise)
        except UserError as error:
            if not self._ledgers.recover(self.name, generation, error.__cause__):
                raise
        return self._evaluate(at, open_alerts, advise)

    def _evaluate(self, at: datetime, open_alerts: OpenAlerts, advise: bool | None) -> Evaluation:
        with self.explained():
            windowed, inventory = self.look(micros(at), open_alerts)
            if advise and self._ledgers.lasting and self._cycles < self._cycles_before_advice(inventory):
                advise = None
            self._cycles += 1
            evaluation = self._opened()[1].evaluation(windowed, inventory, open_alerts)
            missed = any(verdict.status in ("breached", "at_risk") for verdict in evaluation.verdicts)
            if advise or (advise is None and missed):
                from monitor.evaluation.advising import Adviser

                self._adviser = self._adviser or Adviser()
                evaluation = self._adviser.advise(windowed, evaluation)
            windowed.cache.rest()
            return evaluation

    def _cycles_before_advice(self, inventory: Inventory) -> int:
        """After a start the gauges come first. A large model's advice waits a cycle, and many models take turns."""
        turn = list(self._config.models).index(self.name) // _MODELS_ADVISED_AT_ONCE
        return max(turn, inventory.rows["predictions"] >= _ROWS_THAT_DELAY_A_START)

    @property
    def ledger(self) -> Ledger:
        return self._local()[0]

    def look(
        self,
        at: int,
        open_alerts: OpenAlerts = _NOTHING_FIRING,
        breakdowns: tuple[str, ...] | None = None,
        earlier: int = 0,
    ) -> tuple[WindowedMetrics, Inventory]:
        """The model at `at`, with as much history as its labels need, and `earlier` more."""
        ledger, assessor = self._opened()
        cuts, firing = self.cuts(), open_alerts.breached | open_alerts.lingering
        pinned = {(each.segment, each.segment_value) for each in firing if each.segment and each.segment_value}
        breakdowns = self.model.segments if breakdowns is None else breakdowns
        if self._searched_back_at is None and not self.model.history:
            self.history = max(self.history, ledger.history_held())
        inventory = ledger.sync(at, at - self.history - earlier, pinned)
        if self._searched_back_at is None or abs(at - self._searched_back_at) > DAY:
            if self._search_back(ledger, inventory, at):
                inventory = ledger.sync(at, at - self.history - earlier, pinned)
            self._searched_back_at = at
        while True:
            self._newest = inventory.newest or self._newest
            windowed = assessor.windowed(inventory, cuts, at, at - self.history - earlier, breakdowns, open_alerts)
            needed = min(history_needed(self.model, windowed.label_profile.wait()), LONGEST_HISTORY)
            if needed <= self.history:
                if needed < 0.8 * self.history:  # with some slack, because each change means reading afresh
                    self.history = needed
                return windowed, replace(inventory, newest=self._newest)
            self.history = needed
            inventory = ledger.sync(at, at - self.history - earlier, pinned)

    def cuts(self) -> Cuts:
        cut, low_cut = self._cut(self.model.threshold), self._cut(self.model.negative_below)
        if cut is not None and low_cut is not None and self.model.direction * (low_cut - cut) > 0:
            side = "below" if self.model.lower_is_positive else "above"
            raise UserError(f"negative_below ({low_cut:g}) is {side} the threshold ({cut:g}); check their queries")
        return cut, low_cut

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn the ledger's own failures into advice."""
        try:
            with np.errstate(all="ignore"):
                yield
        except duckdb.OutOfMemoryException as error:
            self.close()
            raise UserError(
                f"the ledger ran out of memory or disk; raise `memory` or shorten `history`: {error}"
            ) from error
        except duckdb.Error as error:
            self.close()
            raise UserError(redact(f"the ledger in data_dir failed, and will be tried again: {error}")) from error
        finally:
            if self._remote:
                self._remote[0].rest()

    def close(self) -> None:
        if self._open:
            with suppress(duckdb.Error):
                self._ledgers.release(self._open[0].db)
        self._open = None

    def _opened(self) -> tuple["Ledger | Engine", Assessor]:
        if self.model.compute == "local":
            return self._local()
        if self._remote is None:
            from monitor.evaluation.foresight import EngineAssessor

            assessor = EngineAssessor(self.name, self.model, self._connections)
            self._remote = assessor.cache.counter, assessor
        return self._remote

    def _local(self) -> tuple[Ledger, Assessor]:
        if self._open is None or not self._ledgers.holds(self._open[0].db):
            feeds = open_sources(self.name, self._config, self._connections)
            names = {self.model.predictions.source, self.model.labels.source}
            origin = repr(
                [url.get_secret_value() for name, url in sorted(self._config.sources.items()) if name in names]
            )
            ledger = Ledger(self._ledgers.open(self.name), self.model, feeds, origin, self._ledgers.lasting)
            self._open = ledger, Assessor(self.name, self.model, ledger)
        return self._open

    def _cut(self, threshold: Threshold | None) -> float | None:
        if isinstance(threshold, ThresholdQuery):
            found = self._connections.scalar(threshold.source, threshold.query)
            narrow = np.float32(found)
            return float(str(narrow)) if float(narrow) == found else found  # a 32-bit 0.7 means 0.7
        return threshold if isinstance(threshold, float | int) else None

    def _search_back(self, ledger: "Ledger | Engine", inventory: Inventory, at: int) -> bool:
        """Look for the predictions that recent labels belong to, or for any at all. Return whether it read anything."""
        version, reach = ledger.version, self.history
        learning = self.model.history is None and self.model.labels.maturity is None
        unmatched = ledger.unmatched_share(inventory, at) if learning else 0
        while unmatched > 0.005 and reach < 1000 * DAY:
            reach *= 4
            before, wider = unmatched, ledger.sync(at, at - reach)
            unmatched = ledger.unmatched_share(wider, at)
            if unmatched < 0.9 * before:
                self.history = reach
            elif wider.rows["labelled"]:
                break
        if inventory.newest is None and self._newest is None:
            self._newest = ledger.sync(at, at - LONGEST_HISTORY).newest
        return ledger.version != version


@contextmanager
def evaluators(config: Config) -> Iterator[dict[str, Evaluator]]:
    """One for each model, keeping nothing."""
    threading.Thread(target=importlib.import_module, args=["scipy.special"]).start()  # while the sources are read
    with ExitStack() as stack:
        ledgers = stack.enter_context(closing(Ledgers(None, config.memory)))
        connections = stack.enter_context(closing(Connections(config)))
        yield {name: Evaluator(name, config, ledgers, connections) for name in config.models}


def evaluate_once(config: Config, at: datetime, *, advise: bool | None = False) -> dict[str, Evaluation | UserError]:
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
