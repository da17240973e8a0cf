"""Learning a row at a time: the parts of Fast & Furious and of DroidEvolver."""
