"""Stubs generated from proto/wardround/v1 by `make stubs`."""
