"""A model's way into use: installing it, calibrating it, and the gate."""
