"""The registry: models, deployments, members, keys and the audit log."""
