"""The region-query environment: many classes, labelled by image, tile or patch."""
