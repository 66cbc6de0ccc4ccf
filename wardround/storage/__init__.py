"""A database and an object store: SQLite and a folder by default, PostgreSQL and S3 by URL."""
