import subprocess
import sys

from tests.support.service import clean_environment
from tests.support.waiting import wait_until

# A real worker, whose first acknowledgement meets a Redis that is restarting.
WORKER = """
import sys
from kombu.transport.redis import QoS
from redis import ConnectionError
from workers.settings import QueueSettings
from workers.store import JobStore
from workers.worker import run_worker

store, acknowledge = JobStore(QueueSettings.load()), QoS.ack

def fail_once(*_):
    QoS.ack = acknowledge
    raise ConnectionError

class Stages:
    def tend(self):
        pass

    def is_ready(self):
        store.redis.incr("woken")
        return False

QoS.ack = fail_once
sys.exit(run_worker(store, "cpu", Stages()))
"""


def test_a_worker_goes_on_after_an_acknowledgement_fails(redis_server):
    settings = clean_environment(REDIS_URL=redis_server.url, REPRO_SWEEP_SECONDS="0.2")
    with subprocess.Popen([sys.executable, "-c", WORKER], env=settings) as worker:
        try:
            assert wait_until(lambda: int(redis_server.client.get("woken") or 0) >= 3, 60)
        finally:
            worker.terminate()
