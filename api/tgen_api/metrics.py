"""Prometheus metrics."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from tgen.world import Service

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)

# The field of Service.stats(), the metric's name, and its meaning.
_GAUGES = (
    ("workers", "tgen_workers", "Worker processes."),
    ("busy", "tgen_workers_busy", "Workers that are running a guest."),
    ("queued", "tgen_chunks_queued", "Chunks that wait for a worker."),
)
_COUNTERS = (
    ("generated", "tgen_chunks_generated", "Chunks that a guest made."),
    ("boots", "tgen_guest_boots", "Boots that were tried."),
    ("faults", "tgen_guest_faults", "Generations that ended in a fault."),
    ("timeouts", "tgen_guest_timeouts", "Generations that ran out of time."),
    ("replaced", "tgen_workers_replaced", "Workers that died or hung."),
    ("damaged", "tgen_store_damaged_files", "Stored chunks that were found damaged."),
    ("failed_writes", "tgen_store_failed_writes", "Chunks that the store could not take."),
    ("over_quota", "tgen_store_over_quota", "Chunks not kept, for the anonymous quota."),
)


class Metrics:
    def __init__(self, service: Service) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(_ServiceCollector(service))
        self._requests = Counter(
            "tgen_http_requests", "Requests that ended.", ["route", "status"], registry=registry
        )
        self._waits = Histogram(
            "tgen_http_request_seconds",
            "Time from a request to the end of its answer.",
            ["route"],
            buckets=_SECONDS,
            registry=registry,
        )
        generation = Histogram(
            "tgen_generation_seconds", "Time to make a chunk.", buckets=_SECONDS, registry=registry
        )
        service.on_generated.append(generation.observe)

    def count_request(self, route: str, status: int, seconds: float) -> None:
        """`route` is a template, never a path: a client must not be able to add series."""
        self._requests.labels(route, status).inc()
        self._waits.labels(route).observe(seconds)


class _ServiceCollector(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        stats = self._service.stats()
        for field, name, meaning in _GAUGES:
            yield GaugeMetricFamily(name, meaning, getattr(stats, field))
        for field, name, meaning in _COUNTERS:
            yield CounterMetricFamily(name, meaning, getattr(stats, field))
