"""From a Dataset to a Model. `train` is the way in."""
