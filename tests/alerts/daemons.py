"""A daemon's evaluation and alert code on simulated rows, with the time passed in. Times are hours."""

from datetime import timedelta

from pydantic import TypeAdapter

from monitor.alerts.edits import follow_edits
from monitor.alerts.records import AlertState
from monitor.alerts.transitions import advance, open_alerts
from monitor.evaluation.evaluator import evaluators
from testbed.traffic import time_of

STORED = TypeAdapter(AlertState)


class Daemon:
    def __init__(self, folder, rows_at, **settings):
        self.folder, self.rows_at, self.settings = folder, rows_at, settings
        self.state = AlertState()

    def run(self, hours, advise=False):
        """Start on the stored state, run a cycle at each hour, and stop. Gives what fired and resolved, and when."""
        self.state = STORED.validate_json(STORED.dump_json(self.state))
        changes = []
        with evaluators(self._config(hours[0])) as models:
            evaluator = models["m"]
            for hour, previous in zip(hours, [hours[0], *hours], strict=False):
                self._config(hour)
                now, elapsed = time_of(hour), timedelta(hours=hour - previous)
                evaluation = evaluator.evaluate(
                    now, open_alerts(follow_edits(self.state, evaluator.model)), advise=advise
                )
                self.state, transitions = advance(
                    "m", evaluator.model, self.state, evaluation, now, elapsed
                )
                changes += [
                    (hour, each.status, each.alert.key.name, each.alert.severity)
                    for each in transitions
                ]
        return changes

    def _config(self, hour):
        return self.rows_at(hour).config(self.folder, **self.settings)
