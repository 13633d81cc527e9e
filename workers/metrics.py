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
        depth = GaugeMetricFamily("reprobot_queue_jobs", "Jobs waiting or running", labels=["queue"])
        alive = GaugeMetricFamily("reprobot_queue_has_worker", "Whether a worker is alive", labels=["queue"])
        for queue in QUEUES:
            depth.add_metric([queue], self._store.count_unfinished(queue))
            alive.add_metric([queue], int(self._store.has_worker(queue)))
        outcomes = CounterMetricFamily("reprobot_jobs", "Finished jobs", labels=["outcome"])
        times = SummaryMetricFamily("reprobot_stage_seconds", "Time spent running each stage", labels=["stage"])
        counters = self._store.read_counters()
        for name, total in sorted(counters.items()):
            kind, _, label = name.partition(":")
            if kind == "outcome":
                outcomes.add_metric([label], total)
            elif kind == "runs":
                times.add_metric([label], int(total), counters[f"seconds:{label}"])
        yield from (depth, alive, outcomes, times)
