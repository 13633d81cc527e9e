"""Prometheus metrics. The figures live in Redis, so any web process reports on the whole service."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric, SummaryMetricFamily
from prometheus_client.registry import Collector

from workers.job import QUEUES
from workers.store import JobStore


def render_metrics(store: JobStore) -> bytes:
    registry = CollectorRegistry()
    registry.register(_StoreCollector(store))
    return generate_latest(registry)


class _StoreCollector(Collector):
    def __init__(self, store: JobStore) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        yield from self._queues()
        yield from self._totals()
        yield from self._budgets()

    def _queues(self) -> Iterator[Metric]:
        depth = GaugeMetricFamily("reprobot_queue_jobs", "Jobs waiting or running", labels=["queue"])
        wait = GaugeMetricFamily("reprobot_queue_wait_seconds", "Age of the oldest waiting job", labels=["queue"])
        alive = GaugeMetricFamily("reprobot_queue_has_worker", "Whether a worker is alive", labels=["queue"])
        for queue in QUEUES:
            depth.add_metric([queue], self._store.count_unfinished(queue))
            wait.add_metric([queue], self._store.longest_wait(queue))
            alive.add_metric([queue], int(self._store.board.has_worker(queue)))
        yield from (depth, wait, alive)
        yield GaugeMetricFamily("reprobot_queue_fullness", "Part of REPRO_QUEUE_MB in use", self._store.fullness())

    def _totals(self) -> Iterator[Metric]:
        counters = self._store.board.read_counters()
        deliveries = CounterMetricFamily("reprobot_deliveries", "Deliveries that asked for work", labels=["fate"])
        for fate in ("accepted", "refused", "redelivered"):
            deliveries.add_metric([fate], counters.get(fate, 0))
        outcomes = CounterMetricFamily("reprobot_jobs", "Finished jobs", labels=["outcome"])
        times = SummaryMetricFamily("reprobot_stage_seconds", "Time spent running each stage", labels=["stage"])
        for name, total in sorted(counters.items()):
            kind, _, label = name.partition(":")
            if kind == "outcome":
                outcomes.add_metric([label], total)
            elif kind == "runs":
                times.add_metric([label], int(total), counters[f"seconds:{label}"])
        yield from (deliveries, outcomes, times)

    def _budgets(self) -> Iterator[Metric]:
        labels = ["installation"]
        left = GaugeMetricFamily("reprobot_github_requests_remaining", "API requests left this hour", labels=labels)
        allowed = GaugeMetricFamily("reprobot_github_requests_limit", "API requests allowed an hour", labels=labels)
        for installation, (remaining, limit) in sorted(self._store.board.read_budgets().items()):
            left.add_metric([installation], remaining)
            allowed.add_metric([installation], limit)
        yield from (left, allowed)
