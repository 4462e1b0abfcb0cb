"""One model's cycles: evaluate, move its alerts on, and publish what was found."""

import logging
import threading
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from monitor.alerts.edits import follow_edits
from monitor.alerts.records import Failure
from monitor.alerts.transitions import open_alerts
from monitor.backends.ledger.store import Ledgers
from monitor.config.root import Config
from monitor.core.errors import UserError
from monitor.core.logs import cause
from monitor.core.results import Evaluation
from monitor.daemon.chart_sampler import ChartSampler
from monitor.daemon.schedule import Schedule
from monitor.daemon.workers import Workers
from monitor.evaluation.advising import Adviser
from monitor.evaluation.evaluator import Evaluator
from monitor.sources.databases.connections import Connections
from monitor.state.alert_store import AlertStore
from monitor.state.snapshot import ModelView
from monitor.views.gauges.exposition import Exposition

log = logging.getLogger(__name__)

_STALE_AFTER_INTERVALS = 3  # one or two may be no more than a slow cycle
_STALE_AFTER_AT_LEAST = timedelta(seconds=10)  # a pause of the host is no stuck cycle


class Shared(NamedTuple):
    """What the runners of all models have in common."""

    alert_store: AlertStore
    ledgers: Ledgers
    workers: Workers
    schedule: Schedule
    gauges: Exposition


class ModelRunner:
    """Runs one model's cycles, never two at a time."""

    def __init__(self, name: str, shared: Shared, config: Config, connections: Connections) -> None:
        self.busy = False  # a cycle is queued or running
        self.succeeded_at: float | None = None  # monotonic; None if the latest cycle failed
        self._name = name
        self._shared = shared
        self._config = config
        self._connections = connections
        self._lock = threading.Lock()
        self._view = ModelView(name, config.models[name], config.interval_of(name))
        self._evaluator: Evaluator | None = None
        self._outdated = True  # the evaluator and the schedule were made for other settings
        self._paused = False
        self._again = False  # another cycle is wanted as soon as this one ends
        self._failures = 0
        self._recorded_at: float | None = None
        self._chart_sampler = ChartSampler()
        self._adviser = Adviser()  # outlives a reload, to notice a new threshold

    @property
    def view(self) -> ModelView:
        """The same object while nothing changes, so that its gauges are rendered only once."""
        alerts = self._shared.alert_store.alerting(self._name).alerts
        with self._lock:
            if alerts != self._view.alerts:
                self._view = replace(self._view, alerts=alerts)
            if (stale := self._is_stale()) != self._view.stale:
                self._view = replace(self._view, stale=stale)
            return self._view

    def _is_stale(self) -> bool:
        if self.succeeded_at is None:
            return False
        return time.monotonic() - self.succeeded_at > self._stale_after().total_seconds()

    def _stale_after(self) -> timedelta:
        return max(_STALE_AFTER_INTERVALS * self._view.interval, _STALE_AFTER_AT_LEAST)

    def configure(self, config: Config, connections: Connections) -> None:
        with self._lock:
            edited = _settings(config, self._name) != _settings(self._config, self._name)
            changed = edited or self._paused or connections is not self._connections
            rerouted = config.receivers != self._config.receivers
            self._outdated |= changed
            self._config = config
            self._connections = connections
            self._paused = False
        if changed or rerouted:
            self.wake()

    def pause(self) -> None:
        """From now on, nothing that a cycle finds is recorded."""
        with self._lock:
            self._paused = True

    def close(self) -> None:
        if self._evaluator:
            self._evaluator.close()
            self._evaluator = None

    def wake(self) -> None:
        """Run a cycle now, or as soon as the one under way has ended."""
        with self._lock:
            self._again = True
            self._submit()

    def _due(self) -> None:
        with self._lock:
            if self.busy:
                self._view = replace(self._view, missed=self._view.missed + 1)
            self._submit()

    def _submit(self) -> None:
        if not self.busy and not self._paused:
            self.busy = True
            due = time.monotonic()
            self._shared.workers.submit(lambda: self._cycle(due))

    def _cycle(self, due: float) -> None:
        with self._lock:
            config = self._config
            connections = self._connections
            renew = self._outdated
            self._outdated = self._again = False
        try:
            began = time.monotonic()
            outcome = self._evaluate(config, connections, renew)
            with self._lock:
                if self._outdated or self._paused:
                    return
                self._publish(outcome, time.monotonic() - began)
                self._record(outcome, due)
            self._shared.gauges.prepare(self.view)
        except Exception:
            log.exception("%s: a fault in ontarget; please report it", self._name)
        finally:
            # Counting from the end of the first cycle spreads many models over the interval.
            # Not under the lock: the scheduler holds its own while it calls `_due`.
            if renew:
                self._shared.schedule.every(self._name, config.interval_of(self._name), self._due)
            with self._lock:
                self.busy = False
                if self._again:
                    self._submit()

    def _evaluate(
        self, config: Config, connections: Connections, renew: bool
    ) -> Evaluation | Failure:
        try:
            if renew:
                self.close()
            self._evaluator = self._evaluator or Evaluator(
                self._name, config, self._shared.ledgers, connections, self._adviser
            )
            stored = self._shared.alert_store.alerting(self._name)
            alerting = follow_edits(stored, self._evaluator.model)
            return self._evaluator.evaluate(datetime.now(UTC), open_alerts(alerting))
        except Exception as error:  # one broken model leaves the others running
            failure = Failure(cause(error), self._failures + 1)
            if not self._paused and not self._outdated:
                unforeseen = not isinstance(error, UserError) and failure.error != self._view.error
                self._log(logging.ERROR, f"evaluation failed: {failure.error}", unforeseen)
            return failure

    def _publish(self, outcome: Evaluation | Failure, seconds: float) -> None:
        old = self._view
        model = self._config.models[self._name]
        view = replace(old, config=model, interval=self._config.interval_of(self._name))
        view = replace(view, evaluations=old.evaluations + 1, durations=old.durations.plus(seconds))
        if isinstance(outcome, Failure):
            kept = None if outcome.lasting or model != old.config else old.evaluation
            self._view = replace(
                view, evaluation=kept, error=outcome.error, failures=old.failures + 1
            )
            self._failures = outcome.in_a_row
            self.succeeded_at = None
            return
        self._view = replace(view, evaluation=outcome, error=None, last_success=outcome.at)
        self._failures = 0
        self.succeeded_at = time.monotonic()
        level = logging.INFO if old.error or not old.evaluation else logging.DEBUG
        self._log(level, f"evaluated in {seconds:.2f}s")

    def _log(self, level: int, text: str, traceback: bool = False) -> None:
        extra = {"fields": {"model": self._name}}
        log.log(level, "%s: %s", self._name, text, exc_info=traceback, extra=extra)

    def _record(self, outcome: Evaluation | Failure, due: float) -> None:
        elapsed = timedelta()
        if self._recorded_at is not None:
            # Rounded, or a millisecond of jitter would make `for: 2m` wait for a third minute.
            elapsed = timedelta(seconds=round(due - self._recorded_at, 1))
        alert_store = self._shared.alert_store
        if not alert_store.record(self._config, self._name, outcome, datetime.now(UTC), elapsed):
            self._recorded_at = None
            self._chart_sampler.interrupt()
            return
        self._recorded_at = due
        if isinstance(outcome, Failure):
            self._chart_sampler.interrupt()
        elif points := self._chart_sampler.points(outcome, due, self._stale_after()):
            alert_store.plot(self._name, points)


def _settings(config: Config, name: str) -> object:
    return config.models[name], config.interval_of(name)
