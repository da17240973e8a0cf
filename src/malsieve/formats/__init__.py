"""Bytes to a typed view, or to members."""
