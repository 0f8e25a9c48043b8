"""The readers of the annotation formats, and their registry."""
