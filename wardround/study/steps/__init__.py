"""The steps of a study. Each file holds both sides of one: what the hub asks, and how a site answers."""
