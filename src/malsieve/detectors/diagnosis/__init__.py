"""A person's answers about symptoms, to likely causes and safe next steps (after Guinier, 1991)."""
