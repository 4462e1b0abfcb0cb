import time
from pathlib import Path
from statistics import median

from testbed.servers import execute, wait_until
from tests.daemon.running import Daemon, Traffic
from tests.faults.scale import FULL, figure

TURNS, CYCLES_A_TURN = (100, 50) if FULL else (9, 0)
# How far the last third may lie above the middle one: a factor, and a margin for what comes and goes.
ALLOWED = {
    "memory MB": (1.05, 15),
    "threads": (1, 3),
    "connections": (1, 2),
    "series": (1.1, 0),
    "disk MB": (1.2, 20),
}


def test_resources_level_off_under_ever_new_segments_and_reloads(tmp_path, postgres, webhook):
    traffic, readings = Traffic(postgres), []
    traffic.degrade()

    def settings(turn):
        model = traffic.model(by="country", window="1h", name=f"target_{turn}") | {
            "windows": ["1h"]
        }
        models = {"fraud": model, f"passing_{turn}": model | {"interval": "1h"}}
        return {
            "models": models,
            "query_timeout": f"{60 + turn // 2 % 2}s",
            "interval": "10ms" if FULL else "200ms",
            "retention": "20s",
        }

    with Daemon(tmp_path, traffic, webhook, **settings(0)) as daemon:
        process = Path(f"/proc/{daemon.process.pid}")
        for turn in range(1, TURNS + 1):
            traffic.run(f"UPDATE scores SET country = 'c{turn}_' || id / 100")
            wait_until(
                lambda turn=turn: daemon.gauge(
                    "alert_firing", model="fraud", segment_value=f"c{turn}_0"
                )
            )
            while daemon.gauge("evaluations_total", model="fraud") < turn * CYCLES_A_TURN:
                time.sleep(0.5)
            files = (tmp_path / "ontarget-data").iterdir()
            readings.append(
                {
                    "memory MB": int((process / "statm").read_text().split()[1]) * 4096 / 1e6,
                    "threads": len(list((process / "task").iterdir())),
                    "connections": execute(
                        postgres,
                        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()",
                    )[0][0],
                    "series": len(daemon.samples()),
                    "disk MB": sum(file.stat().st_size for file in files if file.exists()) / 1e6,
                }
            )
            daemon.reload(**settings(turn))
        cycles = daemon.gauge("evaluations_total", model="fraud")
        assert daemon.gauge("evaluation_failures_total", model="fraud") == 0
    third = len(readings) // 3
    thirds = {
        name: [median(r[name] for r in readings[i * third :][:third]) for i in range(3)]
        for name in ALLOWED
    }
    figure(f"{cycles:.0f} cycles, {TURNS} reloads; medians by third: {thirds}")
    for name, (factor, margin) in ALLOWED.items():
        assert thirds[name][2] <= thirds[name][1] * factor + margin, name
