"""The record format, directories of records, and frozen suites."""
