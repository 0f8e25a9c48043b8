"""Statistics, tables and figures computed from records."""
