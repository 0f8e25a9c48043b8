"""The image-query environment, in which an agent selects the images to label."""
