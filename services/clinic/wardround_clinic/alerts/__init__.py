"""Alerts: the rules, the worklist, and their delivery to the host platform."""
