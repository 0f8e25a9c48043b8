"""Array, drawing, file and parallel-map utilities."""
