"""Metrics, calibration, thresholds and familiarity, from sums. Pure NumPy."""
