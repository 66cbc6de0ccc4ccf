"""A study's report: one self-contained page, with its figures also as JSON and CSV."""
