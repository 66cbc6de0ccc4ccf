"""Empty storage of each kind. PostgreSQL and S3 need WARDROUND_TEST_POSTGRES and WARDROUND_TEST_S3."""

import os
import secrets
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
import sqlalchemy as sa


def needed(variable):
    return os.environ.get(variable) or pytest.skip(f"{variable} is not set")


@contextmanager
def postgres():
    """The URL of a new database, on a server given as postgresql://USER@HOST:PORT/postgres."""
    server, name = sa.make_url(needed("WARDROUND_TEST_POSTGRES")), f"test_{secrets.token_hex(6)}"
    engine = sa.create_engine(server.set(drivername="postgresql+pg8000"), isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
        try:
            yield server.set(database=name).render_as_string(hide_password=False)
        finally:
            connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
    engine.dispose()


@contextmanager
def s3():
    """The URL of a new prefix, in a bucket given as http://KEY:SECRET@HOST:PORT/BUCKET."""
    server = urlsplit(needed("WARDROUND_TEST_S3"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", f"{server.scheme}://{server.hostname}:{server.port}")
        patch.setenv("AWS_ACCESS_KEY_ID", server.username)
        patch.setenv("AWS_SECRET_ACCESS_KEY", server.password)
        patch.setenv("AWS_REGION", "us-east-1")
        yield f"s3:/{server.path}/{secrets.token_hex(6)}"
