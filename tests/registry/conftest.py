from contextlib import ExitStack

import pytest

from tests.registry.hubs import running
from tests.storage import backends
from wardround_registry.settings import Settings


def storage(kind, stack):
    if kind == "sqlite":
        return Settings()
    return Settings(stack.enter_context(backends.postgres()), stack.enter_context(backends.s3()))


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def hub(request, tmp_path_factory):
    """One registry for a module, on each kind of storage."""
    with ExitStack() as stack:
        yield stack.enter_context(running(tmp_path_factory.mktemp("hub"), settings=storage(request.param, stack)))


@pytest.fixture(params=["sqlite", "postgres"])
def settings(request):
    with ExitStack() as stack:
        yield storage(request.param, stack)
