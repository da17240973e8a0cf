"""Boosted trees: read from LightGBM's text, and scored without LightGBM."""
