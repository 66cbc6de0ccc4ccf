"""Vital signs: what devices send, and how it is stored."""
