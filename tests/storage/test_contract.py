"""What every database and every object store must do."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tests.storage import backends
from wardround.errors import InputError, NotFoundError, RefusedError, UnavailableError
from wardround.storage.database import Database, sqlite_url
from wardround.storage.objects import PIECE, open_objects, read
from wardround_registry.store import MIGRATIONS
from wardround_registry.tables import metadata, settings


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, tmp_path):
    (folder := tmp_path / "100% odd? #name").mkdir()
    with backends.postgres() if request.param == "postgres" else nullcontext(sqlite_url(folder / "db")) as url:
        yield url


@pytest.fixture
def database(url):
    with closing(Database(url, MIGRATIONS)) as database:
        with database.write() as db:
            db.execute(settings.insert().values(name="count", value="0"))
        yield database


@pytest.fixture(params=["folder", "s3"])
def objects(request, tmp_path):
    with backends.s3() if request.param == "s3" else nullcontext(tmp_path / "objects") as location:
        yield open_objects(location)


def count(db):
    return int(db.scalar(sa.select(settings.c.value)))


def add_one(database):
    with database.write() as db:
        db.execute(settings.update().values(value=str(count(db) + 1)))


def test_the_migration_makes_the_tables_that_the_code_uses(database):
    with database.read() as db:
        assert compare_metadata(MigrationContext.configure(db), metadata) == []


def test_writers_on_two_connections_take_turns(database, url):
    with closing(Database(url, MIGRATIONS)) as other, ThreadPoolExecutor(6) as pool:
        list(pool.map(add_one, [database, other] * 20))
    with database.read() as db:
        assert count(db) == 40


def test_writers_take_turns_whatever_isolation_the_server_prefers():
    with backends.postgres() as url:
        with closing(Database(url, MIGRATIONS)) as database, database.write() as db:
            db.exec_driver_sql(
                f"ALTER DATABASE {database.engine.url.database} SET default_transaction_isolation = 'serializable'"
            )
            db.execute(settings.insert().values(name="count", value="0"))
        with closing(Database(url, MIGRATIONS)) as database:
            test_writers_on_two_connections_take_turns(database, url)


def test_a_database_beyond_loopback_must_show_a_certificate_unless_told_otherwise():
    with backends.postgres() as url:
        # Linux sends this address to the same machine, but it is not a loopback address.
        elsewhere = sa.make_url(url).set(host="0.0.0.0")
        with pytest.raises(UnavailableError, match=r"sslmode=disable|not verified"):
            Database(elsewhere, MIGRATIONS)
        Database(elsewhere.set(query={"sslmode": "disable"}), MIGRATIONS).close()


def test_a_read_sees_one_snapshot(database):
    with database.read() as db:
        before = count(db)
        add_one(database)
        assert count(db) == before


def test_a_failed_write_leaves_nothing(database):
    def fail():
        with database.write() as db:
            db.execute(settings.update().values(value="9"))
            raise InputError("no")

    with pytest.raises(InputError):
        fail()
    with database.read() as db:
        assert count(db) == 0


def test_a_newer_schema_is_refused(database, url):
    with database.write() as db:
        db.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(RefusedError, match="newer Wardround"):
        Database(url, MIGRATIONS)


@pytest.mark.parametrize("url", ["mysql://localhost/x", "nonsense", "postgresql://localhost/x?sslmode=maybe"])
def test_a_wrong_url_is_explained(url):
    with pytest.raises(InputError, match="URL"):
        Database(url, MIGRATIONS)


def test_a_failure_names_the_database_but_not_its_password():
    with backends.postgres() as url, pytest.raises(UnavailableError, match="does not exist") as raised:
        Database(sa.make_url(url).set(password="hunter2", database="absent"), MIGRATIONS)
    assert "hunter2" not in str(raised.value)


def test_a_file_that_is_no_database_is_explained(tmp_path):
    (tmp_path / "db").write_bytes(b"not a database" * 100)
    with pytest.raises(UnavailableError, match="not a database"):
        Database(sqlite_url(tmp_path / "db"), MIGRATIONS)


@pytest.mark.parametrize("size", [0, 1, PIECE, 12 * PIECE + 1])
def test_an_object_comes_back_whole_in_bounded_pieces(objects, size):
    data = (bytes(range(251)) * (size // 251 + 1))[:size]
    objects.put("bundles/a", b"old")
    objects.put("bundles/a", data)
    assert read(objects, "bundles/a") == data
    assert all(len(piece) <= PIECE for piece in objects.stream("bundles/a"))


def test_objects_are_listed_and_deleted(objects):
    for key in ("bundles/a", "bundles/b", "weights/c"):
        objects.put(key, b"x")
    objects.delete("bundles/a")
    objects.delete("bundles/a")
    assert list(objects.ages("bundles")) == ["bundles/b"]
    assert objects.ages("absent") == {}
    with pytest.raises(NotFoundError, match="bundles/a"):
        read(objects, "bundles/a")


def test_a_bucket_is_listed_past_its_first_page():
    with backends.s3() as url, ThreadPoolExecutor(8) as pool:
        bucket = open_objects(url)
        list(pool.map(lambda number: bucket.put(f"bundles/{number}", b"x"), range(1010)))
        assert len(bucket.ages("bundles")) == 1010


def test_a_missing_bucket_is_not_taken_for_a_missing_object():
    with backends.s3(), pytest.raises(UnavailableError, match="no-such-bucket"):
        read(open_objects("s3://no-such-bucket/x"), "audit/key")
