"""The registry's log. structlog is slow to import, and a passing command's registry seldom has anything to say."""

from typing import Any


def warn(event: str, **fields: Any) -> None:
    import structlog

    from wardround.logs import configure_logs

    if not structlog.is_configured():  # or it would write to standard output
        configure_logs("registry")
    structlog.get_logger().warning(event, **fields)
