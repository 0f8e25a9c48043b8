"""A seeded, procedural outdoor simulator with color, infrared and laser sensors."""

# Part of every simulated task's fingerprint. Increment it when any rendered frame changes.
VERSION = 1
