"""Generated stubs, identities and TLS."""
