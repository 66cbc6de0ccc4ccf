"""The HTTP side: one router, and a thin adapter for each protocol."""
