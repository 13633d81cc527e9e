"""Celery's part: waking workers. A message says only "look at your queue", so losing or repeating one is harmless."""

from celery import Celery

from workers.connection import WORKER_TIMEOUT_SECONDS, tls_options
from workers.settings import QueueSettings
from workers.store import JobStore

TASK_NAME = "reprobot.run_next_job"
MAX_WAKE_UPS = 32  # each finished job tops them up, so a long backlog needs no more


def make_celery(settings: QueueSettings, timeout: float = WORKER_TIMEOUT_SECONDS) -> Celery:
    celery = Celery("reprobot", broker=settings.redis_url.get_secret_value(), set_as_current=False)
    celery.conf.update(
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_transport_options={
            "socket_timeout": timeout,
            "socket_connect_timeout": timeout,
            "socket_keepalive": True,
            "max_retries": 0,
        },
        broker_use_ssl=tls_options(settings) or None,
        task_acks_late=True,  # so that a busy worker holds back no message that an idle one could take
        task_ignore_result=True,
        task_publish_retry=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,  # leases decide who may go on
        worker_enable_remote_control=False,  # or any worker could give orders to the one that holds the App key
        worker_prefetch_multiplier=1,
        worker_proc_alive_timeout=30,  # the default of 4 s is too short on a host that is busy with experiments
    )
    return celery


def wake(celery: Celery, queue: str) -> None:
    celery.send_task(TASK_NAME, queue=queue)


def sweep(celery: Celery, store: JobStore, queue: str, *, at_least: int = 0) -> None:
    """Wake a worker for each due job that no message covers: its worker died, its wait ended or its message is lost."""
    for _ in range(max(at_least, min(store.count_due(queue), MAX_WAKE_UPS)) - store.count_wake_ups(queue)):
        wake(celery, queue)
