"""The trainer: does a site's part of a study, within the site's policy."""
