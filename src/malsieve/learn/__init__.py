"""Algorithms on arrays. Nothing here knows a file format."""
