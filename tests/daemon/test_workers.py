import threading

from monitor.daemon import workers
from tests.servers import wait_until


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
