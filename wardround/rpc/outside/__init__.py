"""Generated from proto/wardround/outside. The names are those of other projects, so import none of theirs beside it."""
