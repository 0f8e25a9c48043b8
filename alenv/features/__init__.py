"""Feature extractors for patches and cells, pretrained networks, and the per-frame cache."""
