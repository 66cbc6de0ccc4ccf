"""Load scenarios, and benchmarks beside peers."""
