"""Reports: an upload, the answer of a model, and the review of a clinician."""
