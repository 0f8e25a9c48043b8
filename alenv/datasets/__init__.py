"""Task preparation from public datasets and from the user's own files."""
