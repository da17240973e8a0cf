"""Ways of keeping a detector fresh, and running them through history."""
