"""The serving benchmark: Wardround beside BentoML, KServe and PyTriton."""
