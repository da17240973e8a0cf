"""The scanner: walking, members, workers, limits and the verdict policy."""
