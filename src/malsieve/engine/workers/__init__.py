"""Disposable processes that run a Handler, on this machine or on a cluster. `base` is the way in."""
