"""Specifications, settings and metrics shared by all environments."""
