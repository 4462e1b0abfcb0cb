"""The runners of all models, and the source connections that they share."""

from pathlib import Path

from monitor.backends.ledger.store import Ledgers
from monitor.config.root import Config
from monitor.daemon.runner import ModelRunner, Shared
from monitor.daemon.schedule import Schedule
from monitor.daemon.workers import Workers
from monitor.sources.databases.connections import Connections
from monitor.state.alert_store import AlertStore
from monitor.state.snapshot import ModelView
from monitor.views.gauges.exposition import Exposition

_INTERRUPT_EVERY = 0.1  # seconds; a cycle that is between two queries misses an interrupt


class ModelRunners:
    """A runner for each configured model. Only the main thread changes it."""

    def __init__(
        self, config: Config, folder: Path, alert_store: AlertStore, gauges: Exposition
    ) -> None:
        ledgers = Ledgers(folder, config.memory)
        self._shared = Shared(alert_store, ledgers, Workers(), Schedule(), gauges)
        self._config = config
        self._connections = Connections(config, self._shared.workers.waiting)
        self._runners = {
            name: ModelRunner(name, self._shared, config, self._connections)
            for name in config.models
        }
        self._removed: dict[str, ModelRunner] = {}  # removed, but perhaps still in a cycle

    def views(self) -> dict[str, ModelView]:
        return {name: runner.view for name, runner in self._runners.items()}

    def healthy(self) -> bool:
        """Whether every model's latest cycle succeeded, and none is stuck."""
        return all(
            runner.succeeded_at is not None and not runner.view.stale
            for runner in self._runners.values()
        )

    def start(self) -> None:
        self.wake()
        self._drop_unused_ledgers()

    def wake(self) -> None:
        for runner in self._runners.values():
            runner.wake()

    def wake_model(self, name: str) -> None:
        if runner := self._runners.get(name):
            runner.wake()

    def configure(self, config: Config) -> None:
        previous = self._connections
        old = self._config
        if config.sources != old.sources or config.query_timeout != old.query_timeout:
            self._connections = Connections(config, self._shared.workers.waiting)
        known = self._removed | self._runners
        runners = {}
        for name in config.models:
            if runner := known.pop(name, None):
                runner.configure(config, self._connections)
            else:
                runner = ModelRunner(name, self._shared, config, self._connections)
                runner.wake()
            runners[name] = runner
        for runner in known.values():
            runner.pause()
        self._config = config
        self._runners = runners
        self._removed = known
        if previous is not self._connections:
            previous.close()
            # In a worker, because cancelling talks to a server that may be hung.
            self._shared.workers.submit(previous.interrupt)

    def tend(self) -> None:
        """The upkeep that the main thread does at each tick."""
        self._shared.workers.tend()
        self._shared.schedule.follow_clock()
        if gone := [name for name, runner in self._removed.items() if not runner.busy]:
            for name in gone:
                self._shared.schedule.cancel(name)
                self._removed.pop(name).close()
            self._drop_unused_ledgers()

    def pause(self) -> None:
        for runner in self._runners.values():
            runner.pause()
        self._shared.workers.stop()

    def close(self) -> None:
        """Returns only once every cycle has ended."""
        self._shared.schedule.stop()
        self._connections.close()
        while not self._shared.workers.wait(_INTERRUPT_EVERY):
            self._shared.ledgers.interrupt()
            self._connections.interrupt()
        for runner in (self._removed | self._runners).values():
            runner.close()
        self._shared.ledgers.close()

    def _drop_unused_ledgers(self) -> None:
        self._shared.workers.submit(
            lambda: self._shared.ledgers.retain(self._removed | self._runners)
        )
