"""Where the store is."""

import os
from pathlib import Path

import platformdirs


def default_home() -> Path:
    """`MALSIEVE_HOME`, or the user's data folder. It may not exist yet; `cache/` in it can be deleted."""
    chosen = os.environ.get("MALSIEVE_HOME")
    return Path(chosen).expanduser().absolute() if chosen else platformdirs.user_data_path("malsieve", False)
