"""The Alembic environment that every database shares. Each service keeps only its own revisions."""
