"""Layers that match what is known: hashes, YARA rules, and the database of a clamd."""
