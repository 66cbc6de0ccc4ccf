"""These need helm and promtool, and run under WARDROUND_TEST_CHARTS."""

import os

if not os.environ.get("WARDROUND_TEST_CHARTS"):
    collect_ignore_glob = ["test_*.py"]
