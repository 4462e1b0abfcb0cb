"""Says when each model is due."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from apscheduler.executors.debug import DebugExecutor
from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.interval import IntervalTrigger

log = logging.getLogger(__name__)


_CLOCK_STEP = 2  # seconds; less may be no more than the clock being slewed


class Schedule:
    """Calls each model's job at its interval."""

    def __init__(self) -> None:
        # A job only queues work, so it runs in the scheduler's thread, however late it is.
        self._scheduler = BackgroundScheduler(
            timezone=UTC,
            executors={"default": DebugExecutor()},
            job_defaults={"misfire_grace_time": None},
        )
        self._offset = time.time() - time.monotonic()
        self._scheduler.start()

    def every(self, name: str, interval: timedelta, job: Callable[[], None]) -> None:
        trigger = IntervalTrigger(seconds=interval.total_seconds(), timezone=UTC)
        self._scheduler.add_job(job, trigger, id=name, replace_existing=True)

    def cancel(self, name: str) -> None:
        with suppress(JobLookupError):
            self._scheduler.remove_job(name)

    def follow_clock(self) -> None:
        """APScheduler goes by the wall clock, and would pause for as long as that steps back."""
        offset = time.time() - time.monotonic()
        step = offset - self._offset
        self._offset = offset
        if abs(step) > _CLOCK_STEP:
            direction = "back" if step < 0 else "forward"
            log.warning("The clock stepped %s by %.0fs; windows follow it", direction, abs(step))
            self._scheduler.pause()
            for job in self._scheduler.get_jobs():
                now = datetime.now(UTC)
                job.modify(next_run_time=now + (job.next_run_time - now) % job.trigger.interval)
            self._scheduler.resume()

    def stop(self) -> None:
        self._scheduler.shutdown()
