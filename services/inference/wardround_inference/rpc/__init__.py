"""The gRPC side: one server, and a thin adapter for each protocol."""
