"""Frame sources (image files and videos): discovery, decoding and screening."""
