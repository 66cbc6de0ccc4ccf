"""What the services that face browsers and integrators share: listening, TLS, limits and error documents."""
