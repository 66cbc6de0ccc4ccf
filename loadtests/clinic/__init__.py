"""Benchmarks of the clinic. Each starts its own services on loopback, and its last line is JSON."""
