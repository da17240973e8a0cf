"""Features plus a model or a rule to evidence."""
