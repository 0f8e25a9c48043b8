"""Reading annotation files, matching them to frames and rasterizing them to class indices."""
