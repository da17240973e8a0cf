"""From a Dataset to a Model. `train` serves all data, and the other modules add to it for Android."""
