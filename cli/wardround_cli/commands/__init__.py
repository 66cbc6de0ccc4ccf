"""One module for each command, or for each part of a group."""
