"""Data sets, training, evaluation and adaptation."""
