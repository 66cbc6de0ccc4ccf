"""The aggregator: runs studies, and adds what the sites send."""
