"""Bundles: one immutable, signed model version, and how it runs."""
