"""A job's results as a folder of parts, here or at a URL."""
