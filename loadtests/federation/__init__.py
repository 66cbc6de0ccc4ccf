"""Rounds with no training: Wardround beside Flower and NVFlare."""
