"""The errors that malsieve raises on purpose."""

from malsieve.core.report import GapReason


class MalsieveError(Exception):
    """Something the user can mend. The message names the cause and, where there is one, the fix."""


class DamagedStore(MalsieveError):
    """A stored file is corrupt, or has a format version that this release does not know."""

    def __init__(self, path: object, problem: str, fix: str) -> None:
        super().__init__(path, problem, fix)

    def __str__(self) -> str:
        return "{}: {}. {}".format(*self.args)


def unknown_format(path: object, found: object) -> DamagedStore:
    return DamagedStore(path, f"format version {found} is unknown", "Upgrade malsieve.")


class Unread(Exception):
    """Some of a scanned file's bytes could not be read. The engine records it as a gap."""

    def __init__(self, reason: GapReason, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


class Abstain(Exception):
    """A feature set has nothing to say about this file (too short, packed, managed). The message says why."""
