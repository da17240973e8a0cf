"""Files as users name them when they give a verdict of their own: by path, folder or SHA-256."""

import os
import re

from malsieve.core.errors import MalsieveError, Unread
from malsieve.engine.reading import opened
from malsieve.engine.walk import walk


def hashes_of(targets: list[str]) -> dict[str, str]:
    """Each SHA-256 with the path that it came from, if any."""
    names = {target.lower(): "" for target in targets if is_hash(target)}
    for source in walk(target for target in targets if not is_hash(target)):
        try:
            with opened(source) as sample:
                names[sample.sha256] = source.path
        except Unread as error:
            raise MalsieveError(f"{source.path}: {error}. Nothing was changed.") from error
    return names


def is_hash(target: str) -> bool:
    return bool(re.fullmatch("[0-9a-fA-F]{64}", target)) and not os.path.lexists(target)
