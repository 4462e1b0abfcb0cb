"""The watches of all models, and the source connections that they share."""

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


class ModelRunners:
    """Only the main thread changes it."""

    def __init__(
        self, config: Config, folder: Path, alert_store: AlertStore, gauges: Exposition
    ) -> None:
        self._shared = Shared(
            alert_store, Ledgers(folder, config.memory), Workers(), Schedule(), gauges
        )
        self._config = config
        self._connections = Connections(config, self._shared.workers.waiting)
        self._watches = {
            name: ModelRunner(name, self._shared, config, self._connections)
            for name in config.models
        }
        self._leaving: dict[str, ModelRunner] = {}  # removed, but perhaps still in a cycle

    def views(self) -> dict[str, ModelView]:
        return {name: watch.view for name, watch in self._watches.items()}

    def healthy(self) -> bool:
        """Whether every model's latest cycle succeeded, and none is stuck."""
        return all(
            watch.succeeded_at is not None and not watch.view.stale
            for watch in self._watches.values()
        )

    def start(self) -> None:
        self.wake()
        self._drop_unused_ledgers()

    def wake(self) -> None:
        for watch in self._watches.values():
            watch.wake()

    def configure(self, config: Config) -> None:
        previous = self._connections
        if (config.sources, config.query_timeout) != (
            self._config.sources,
            self._config.query_timeout,
        ):
            self._connections = Connections(config, self._shared.workers.waiting)
        known, watches = self._leaving | self._watches, {}
        for name in config.models:
            if watch := known.pop(name, None):
                watch.configure(config, self._connections)
            else:
                watch = ModelRunner(name, self._shared, config, self._connections)
                watch.wake()
            watches[name] = watch
        for watch in known.values():
            watch.pause()
        self._config, self._watches, self._leaving = config, watches, known
        if previous is not self._connections:
            previous.close()
            self._shared.workers.submit(
                previous.interrupt
            )  # cancelling talks to a server that may be hung

    def tend(self) -> None:
        self._shared.workers.tend()
        self._shared.schedule.follow_clock()
        if gone := [name for name, watch in self._leaving.items() if not watch.busy]:
            for name in gone:
                self._shared.schedule.cancel(name)
                self._leaving.pop(name).close()
            self._drop_unused_ledgers()

    def pause(self) -> None:
        for watch in self._watches.values():
            watch.pause()
        self._shared.workers.stop()

    def close(self) -> None:
        """Returns only once every cycle has ended."""
        self._shared.schedule.stop()
        self._connections.close()
        while not self._shared.workers.wait(
            0.1
        ):  # again and again, as a cycle may be between two queries
            self._shared.ledgers.interrupt()
            self._connections.interrupt()
        for watch in (self._leaving | self._watches).values():
            watch.close()
        self._shared.ledgers.close()

    def _drop_unused_ledgers(self) -> None:
        self._shared.workers.submit(
            lambda: self._shared.ledgers.retain(self._leaving | self._watches)
        )
