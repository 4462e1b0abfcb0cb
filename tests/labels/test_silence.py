import numpy as np
import pytest

from monitor.core.times import MINUTE, micros
from monitor.labels.arrivals import ArrivalLog
from monitor.labels.silence import unusual_silence
from tests.support import AT

WIDTH, HOUR, DAY = 5 * MINUTE, 12, 288
TUESDAY = micros(AT)


@pytest.mark.parametrize("burst", [1, 8])
@pytest.mark.parametrize("events_per_bucket", [0.02, 0.2, 1, 4])
def test_random_traffic_is_never_called_silent(events_per_bucket, burst):
    daily = 1 + 0.9 * np.sin(np.arange(30 * DAY) * 2 * np.pi / DAY)
    series = np.random.default_rng(3).poisson(events_per_bucket * daily) * burst
    assert not any(
        unusual_silence(series[:end], WIDTH, TUESDAY) for end in range(2 * DAY, len(series))
    )


def every(period, weekdays_only=False):
    buckets = np.arange(24 * DAY + 1)
    return 500 * ((buckets % period == 0) & ((buckets // DAY % 7 < 5) | (not weekdays_only)))


@pytest.mark.parametrize(
    ("series", "earliest", "latest"),
    [
        (every(1), 4, 6),
        (every(HOUR), HOUR + 1, 2 * HOUR),
        (every(DAY), DAY + 6 * HOUR, 2 * DAY),
        (every(DAY, weekdays_only=True), DAY + 6 * HOUR, 2 * DAY),
        (np.random.default_rng(0).poisson(0.2, 20 * DAY), 4 * HOUR, 16 * HOUR),
    ],
)
def test_a_stop_is_noticed_once_it_is_out_of_rhythm_and_stays_noticed(series, earliest, latest):
    noticed = [
        bool(unusual_silence(np.append(series, np.zeros(quiet)), WIDTH, TUESDAY))
        for quiet in range(9 * DAY)
    ]
    assert earliest <= noticed.index(True) <= latest
    assert all(noticed[latest:])


@pytest.mark.parametrize("period", [1, DAY])
def test_rows_that_are_loaded_on_a_schedule_are_expected_on_it(period):
    seen, on_schedule = ArrivalLog(), []
    for bucket in range(5 * DAY):
        seen.note(bucket * WIDTH, min(bucket, 3 * DAY) // period)
        on_schedule.append(seen.on_schedule(bucket * WIDTH))
    last_excused = 3 * DAY + period * 3 // 2
    assert on_schedule == [period <= bucket <= last_excused for bucket in range(5 * DAY)]


def test_bursts_at_uneven_gaps_are_not_taken_for_batches():
    gaps = np.tile([1, 2, 3, 3, 4, 4, 5, 6], 200)
    series = np.zeros(gaps.sum() + 14)
    series[np.cumsum(gaps)] = 10
    assert not unusual_silence(series, 300_000_000, 0)
