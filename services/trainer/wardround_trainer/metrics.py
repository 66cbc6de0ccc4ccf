"""A trainer's Prometheus metrics. Labels hold only the names of sites and models, and fixed words."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)

CONNECTED = Gauge("wardround_hub_connected", "Whether the site has its link to the hub.", ["site"], registry=REGISTRY)
EXPIRES = Gauge(
    "wardround_certificate_expiry_seconds", "When the site's certificate expires.", ["site"], registry=REGISTRY
)
BYTES = Counter(
    "wardround_site_bytes", "Inputs received and contributions sent.", ["site", "direction"], registry=REGISTRY
)
FAULTS = Counter("wardround_site_faults", "Times that the site could not go on.", ["site", "kind"], registry=REGISTRY)
COMPUTE_SECONDS = Histogram(
    "wardround_compute_seconds",
    "Computing one contribution.",
    ["site", "model"],
    buckets=(0.05, 0.25, 1, 5, 30, 120, 600, 3600),
    registry=REGISTRY,
)
