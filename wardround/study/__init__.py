"""Studies: their schema, their presets and their steps."""
