"""Sums over sites, and what is built on them. Pure NumPy."""
