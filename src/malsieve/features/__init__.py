"""A file to a named, versioned feature set."""
