"""The Prometheus metrics of `serve`. Every label has a fixed set of values."""

from collections.abc import Iterator

from aiohttp import web
from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    CollectorRegistry,
    Counter,
    Histogram,
    Metric,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from migrate.bridge.proxy.limits import Load
from migrate.bridge.proxy.request_stats import RequestStats
from migrate.bridge.summary import ProxySummary

_DURATION_BUCKETS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600)
_ADDED_LATENCY_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics:
    """Counts finished requests, and reads the other values from `summary` and `load`."""

    def __init__(self, summary: ProxySummary, load: Load) -> None:
        self._summary, self._load = summary, load
        self._registry = registry = CollectorRegistry()
        self._requests = Counter(
            "tool_migrate_requests",
            "Finished requests.",
            ["route", "mode", "status"],
            registry=registry,
        )
        self._duration = Histogram(
            "tool_migrate_request_duration_seconds",
            "Time from a request's headers to the end of its response.",
            buckets=_DURATION_BUCKETS,
            registry=registry,
        )
        self._added_latency = Histogram(
            "tool_migrate_added_latency_seconds",
            "Time before the upstream request, plus time after the upstream's last message.",
            buckets=_ADDED_LATENCY_BUCKETS,
            registry=registry,
        )
        self._tokens = Counter(
            "tool_migrate_tokens", "Tokens that the upstream reported.", ["type"], registry=registry
        )
        registry.register(self)
        ProcessCollector(registry=registry)

    def add_request(self, stats: RequestStats) -> None:
        self._requests.labels(stats.route, stats.mode or "none", stats.status).inc()
        self._duration.observe(stats.end_time - stats.start_time)
        if (added_latency := stats.added_latency) is not None:
            self._added_latency.observe(added_latency)
        for token_type, count in stats.token_counts.items():
            self._tokens.labels(token_type).inc(count)

    def collect(self) -> Iterator[Metric]:
        """Yield the metrics that are read at each scrape. The registry calls this."""
        yield GaugeMetricFamily(
            "tool_migrate_requests_in_flight", "Unfinished requests.", self._load.request_count
        )
        yield GaugeMetricFamily(
            "tool_migrate_body_bytes_in_flight",
            "Total body size of the unfinished requests.",
            self._load.body_bytes,
        )
        findings = CounterMetricFamily("tool_migrate_findings", "Findings.", labels=["rule"])
        for rule, count in self._summary.count_by_rule().items():
            findings.add_metric([rule], count)
        yield findings

    def create_response(self) -> web.Response:
        headers = {"content-type": CONTENT_TYPE_PLAIN_0_0_4}
        return web.Response(body=generate_latest(self._registry), headers=headers)
