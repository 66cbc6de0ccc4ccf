"""The registry's tables. Times are seconds since 1970, and a column of bytes holds a message of registry.proto."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text

metadata = MetaData()

settings = Table(
    "settings",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)
models = Table(
    "models",
    metadata,
    Column("name", Text, primary_key=True),
    # The highest that anyone has seen, which after a restore can be more than this database has given out.
    Column("last_version", Integer, nullable=False),
    Column("last_generation", BigInteger, nullable=False),
    Column("salt", LargeBinary),
    Column("deployment", LargeBinary),
    Column("rolling", Boolean, nullable=False),
)
versions = Table(
    "versions",
    metadata,
    Column("model", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
    Column("version", Integer, nullable=False),
    Column("published", Double, nullable=False),
    Column("publisher", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("archived", Boolean, nullable=False),
    Column("synthetic", Boolean, nullable=False),
    Column("accuracy", Double),
    Column("auc", Double),
    Column("signer", Text, nullable=False),
    Column("object", Text),
    Column("manifest", Text, nullable=False),
    Index("versions_by_number", "model", "version"),
)
weights = Table(
    "weights",
    metadata,
    Column("name", Text, primary_key=True),
    Column("digest", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("object", Text, nullable=False),
)
members = Table(
    "members",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("digest", Text, nullable=False, unique=True),
    Column("member_seconds", Double, nullable=False),
    Column("invited", Double, nullable=False),
    Column("joined", Double),
    Column("expires", Double, nullable=False),
    Column("revoked", Double),
    Column("public_key", LargeBinary),
)
api_keys = Table(
    "api_keys",
    metadata,
    Column("name", Text, primary_key=True),
    Column("key", LargeBinary, nullable=False),
)
audit = Table(
    "audit",
    metadata,
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    Column("at", Double, nullable=False),
    Column("who", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("subject", Text, nullable=False),
    Column("detail", Text, nullable=False),
    Column("previous", Text, nullable=False),
    Column("hash", Text, nullable=False),
)
diagnoses = Table(
    "diagnoses",
    metadata,
    Column("id", Text, primary_key=True),
    Column("model", Text, nullable=False),
    Column("version", Integer, nullable=False),
    Column("digest", Text, nullable=False),
    Column("answer", Text, nullable=False),
    Column("score", Double, nullable=False),
    Column("at", Double, nullable=False, index=True),
)
outcomes = Table(
    "outcomes",
    metadata,
    Column("id", Text, primary_key=True),
    Column("digest", Text, nullable=False, index=True),
    Column("truth", Text, nullable=False),
    Column("correct", Boolean, nullable=False),
    Column("at", Double, nullable=False),
)
observations = Table(
    "observations",
    metadata,
    Column("rollout", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("stage", Integer, nullable=False),
    Column("canary", Boolean, nullable=False),
    Column("stable", Text),
    Column("candidate", Text),
    Column("stable_seconds", Double, nullable=False),
    Column("candidate_seconds", Double, nullable=False),
    Column("truth", Text),
)
replicas = Table(
    "replicas",
    metadata,
    Column("name", Text, primary_key=True),
    Column("site", Boolean, primary_key=True),
    Column("seen", Double, nullable=False),
    Column("report", LargeBinary, nullable=False),
)
replies = Table(
    "replies",
    metadata,
    Column("request", Text, primary_key=True),
    Column("at", Double, nullable=False),
    Column("reply", LargeBinary, nullable=False),
)
