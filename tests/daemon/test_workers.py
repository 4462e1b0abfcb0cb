import threading

from monitor.daemon import workers
from testbed.servers import wait_until


def test_hung_cycles_do_not_starve_the_rest(monkeypatch):
    monkeypatch.setattr(workers, "_STUCK_AFTER", 0)
    pool, hung, ran = workers.Workers(), threading.Event(), threading.Event()
    for job in [hung.wait] * 12 + [ran.set]:
        pool.submit(job)
    assert not ran.wait(0.1)
    wait_until(lambda: pool.tend() or ran.is_set())
    pool.stop()
    assert not pool.wait(0)
    hung.set()
    assert pool.wait(60)


def test_any_number_of_cycles_may_wait_for_a_source():
    pool, unlocked, ran = workers.Workers(), threading.Event(), threading.Event()

    def wait_for_source():
        with pool.waiting():
            unlocked.wait()

    for job in [wait_for_source] * 100 + [ran.set]:
        pool.submit(job)
    assert ran.wait(60)
    unlocked.set()
    pool.stop()
    assert pool.wait(60)
