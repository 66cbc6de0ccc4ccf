"""Prometheus metrics. A label's value never comes from a caller, and a version's series go when it does."""

import os
from collections import Counter as Tally
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from wardround_inference.catalog import Catalog, Version
from wardround_inference.pool import Pool

BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30)
VERSION = ("model", "version")


class Metrics(Collector):
    def __init__(self, catalog: Catalog, pool: Pool) -> None:
        self._catalog, self._pool = catalog, pool
        self._registry = registry = CollectorRegistry()
        labels = (*VERSION, "protocol")
        self.requests = Counter("wardround_requests", "Requests, by HTTP status", (*labels, "code"), registry=registry)
        self.cases = Counter("wardround_cases", "Cases: ok, abstained or error", (*labels, "status"), registry=registry)
        self.seconds = Histogram(
            "wardround_stage_seconds", "Time in each stage", (*labels, "stage"), buckets=BUCKETS, registry=registry
        )
        self.series = lru_cache(maxsize=4096)(self._series)
        registry.register(self)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def time(self, version: Version | None, protocol: str, stages: dict[str, float]) -> None:
        for stage, seconds in stages.items():
            self.series(self.seconds, version, protocol, stage).observe(seconds)

    def forget(self, version: Version) -> None:
        self.series.cache_clear()
        for metric in (self.requests, self.cases, self.seconds):
            metric.remove_by_labels({"model": version.model, "version": str(version.number)})

    def _series(self, metric: Counter | Histogram, version: Version | None, protocol: str, last: object) -> Any:
        return metric.labels(version.model if version else "", version.number if version else "", protocol, last)

    def collect(self) -> Iterator[Metric]:
        pool = self._pool
        yield GaugeMetricFamily("wardround_queue_depth", "Jobs that wait for a thread", pool.depth)
        yield GaugeMetricFamily("wardround_queue_capacity", "The depth at which requests are refused", pool.capacity)
        yield GaugeMetricFamily("wardround_threads", "Threads that decode and run networks", pool.threads)
        yield CounterMetricFamily("wardround_worker_restarts", "Worker processes that died", pool.restarts)
        yield from self._processes()
        yield from self._versions()

    def _processes(self) -> Iterator[Metric]:
        """The usual names, but summed over the server and its workers, which do nearly all the work."""
        totals: dict[str, Any] = Tally()
        for pid in (os.getpid(), *(worker.child.process.pid for worker in self._pool.workers)):
            for metric in ProcessCollector(pid=pid.__int__, registry=None).collect():
                totals[metric.name] += metric.samples[0].value
        if totals:
            cpu = totals["process_cpu_seconds"] + os.times().children_user + os.times().children_system
            memory = totals["process_resident_memory_bytes"]
            yield CounterMetricFamily("process_cpu_seconds", "CPU time of the server and its workers", cpu)
            yield GaugeMetricFamily("process_resident_memory_bytes", "Memory of the server and its workers", memory)

    def _versions(self) -> Iterator[Metric]:
        def gauge(name: str, description: str, *labels: str) -> GaugeMetricFamily:
            return GaugeMetricFamily(f"wardround_{name}", description, labels=(*VERSION, *labels))

        loaded = gauge("version_info", "A loaded version", "role", "network")
        window = gauge("drift_cases", "Latest cases that drift is measured on")
        abstained = gauge("drift_abstained_ratio", "Share of cases abstained on", "source")
        shares = gauge(
            "drift_bin_ratio", "Share of cases in each tenth of 0 to 1", "signal", "finding", "bin", "source"
        )
        index = gauge("drift_index", "Population stability index against validation data", "signal", "finding")
        for route in self._catalog.routes.values():
            for role in ("stable", "candidate", "previous"):
                if version := getattr(route, role):
                    loaded.add_metric((version.model, str(version.number), role, version.network), 1)
            for version in dict.fromkeys(route.offered):
                name, drift = (version.model, str(version.number)), version.drift
                window.add_metric(name, len(drift))
                abstained.add_metric((*name, "live"), drift.abstained)
                if reference := version.manifest.reference:
                    abstained.add_metric((*name, "reference"), reference.abstained)
                for one in drift.comparisons():
                    index.add_metric((*name, one.signal, one.finding), one.index)
                    for source, values in (("live", one.live), ("reference", one.reference)):
                        for place, share in enumerate(values):
                            shares.add_metric((*name, one.signal, one.finding, str(place), source), share)
        yield from (loaded, window, abstained, shares, index)
