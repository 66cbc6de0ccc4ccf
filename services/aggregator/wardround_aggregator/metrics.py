"""The aggregator's Prometheus metrics. Labels hold only the names of sites and models, and fixed words."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)

CONNECTED = Gauge("wardround_site_connected", "Whether the site is connected.", ["site"], registry=REGISTRY)
STUDIES = Gauge("wardround_studies", "Studies in each state.", ["state"], registry=REGISTRY)
STALLED = Gauge("wardround_studies_stalled", "Open studies with a site at fault, or too few sites.", registry=REGISTRY)
BYTES = Counter(
    "wardround_hub_bytes", "Inputs sent and contributions received.", ["site", "direction"], registry=REGISTRY
)
DROPOUTS = Counter("wardround_dropouts", "Rounds that closed without the site.", ["site"], registry=REGISTRY)
STEP_SECONDS = Histogram(
    "wardround_step_seconds",
    "From a step's opening to its total.",
    ["model", "kind"],
    buckets=(0.05, 0.25, 1, 5, 30, 120, 600, 3600),
    registry=REGISTRY,
)
