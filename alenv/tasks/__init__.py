"""Task classes, their manifests, the on-disk task store and the task registry."""
