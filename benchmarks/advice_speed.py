"""What advice adds, in CPU time: to a command, and to the daemon's cycle. Run: python -m benchmarks.advice_speed"""

import resource
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import mean, median

from benchmarks.scored import checked
from benchmarks.workload import write_files
from monitor.advising import Adviser
from monitor.config.load import load_config
from monitor.evaluation import Evaluator
from monitor.ledger.store import Ledgers
from monitor.sources.connections import Connections

END = datetime(2026, 3, 10, 12, tzinfo=UTC)
CYCLES = 200


def command_seconds(*arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    finished = subprocess.run([sys.executable, "-m", "monitor", *map(str, arguments)], capture_output=True)
    if finished.returncode == 2:
        raise RuntimeError(finished.stderr)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def commands(folder, rows):
    shared = "-c", write_files(folder, rows, END), "--at", END.isoformat()
    check = command_seconds("check", "--format", "json", *shared)
    print(f"check on {rows:,} rows: {check:.1f} s")
    for command in (("thresholds", "m"), ("report", "-o", folder / "report.html")):
        seconds = command_seconds(*command, *shared)
        print(f"{command[0]}: {seconds:.1f} s, {seconds / check:.2f} times as much")


class TimedAdviser(Adviser):
    def __init__(self):
        super().__init__()
        self.milliseconds = []

    def advise(self, scene, evaluation):
        start = time.process_time()
        advised = super().advise(scene, evaluation)
        self.milliseconds.append(1000 * (time.process_time() - start))
        return checked(advised)


def cycles(folder, rows):
    config, adviser = load_config(write_files(folder, rows, END)), TimedAdviser()
    with closing(Ledgers(folder, config.memory)) as ledgers, closing(Connections(config)) as connections:
        evaluator = Evaluator("m", config, ledgers, connections, adviser)
        for minutes in range(CYCLES, -1, -1):
            evaluation = evaluator.evaluate(END - timedelta(minutes=minutes))
    first, *later = adviser.milliseconds
    statuses = " and ".join(verdict.status for verdict in evaluation.verdicts)
    print(
        f"{CYCLES} cycles a minute apart on {rows:,} rows, targets {statuses}: advice adds a median of"
        f" {median(later):.1f} ms and a mean of {mean(later):.1f} ms, after {first:.0f} ms at first"
    )


if __name__ == "__main__":
    for measure, rows in ((cycles, 1_000_000), (commands, 10_000_000)):
        with tempfile.TemporaryDirectory() as name:
            measure(Path(name), rows)
