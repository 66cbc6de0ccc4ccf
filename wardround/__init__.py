"""The library that every service shares."""

import os

# Unless told otherwise before they are imported, these two report to their makers, which nothing in a hospital may do.
os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
