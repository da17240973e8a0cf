"""What is left of the limits while one top-level file is unpacked."""

from malsieve.core.clock import CLOCK
from malsieve.core.errors import Unread
from malsieve.core.limits import Limits

# One huge member must not shield the small ones inside or behind it, so running out of bytes is
# forgiven a few times, each with a small share of the limit.
_REFILLS = 4
_REFILL_SHARE = 16


class Budget:
    """Raises Unread at a limit."""

    def __init__(self, limits: Limits, file_size: int) -> None:
        self._limits = limits
        self._deadline = CLOCK.now() + limits.seconds
        self._members_left = limits.members
        self._most_bytes = self._bytes_left = limits.unpacked_from(file_size)
        self._overflows = 0

    def take_member(self) -> None:
        self._members_left -= 1
        if self._members_left < 0:
            raise Unread("limit", f"more than {self._limits.members:,} members (--max-members)")
        self.take_bytes(0)

    def take_bytes(self, count: int) -> None:
        self._bytes_left -= count
        if self._bytes_left < 0:
            self._overflows += 1
            if self._overflows <= _REFILLS:
                self._bytes_left = self._most_bytes // _REFILL_SHARE
            flag = "--max-unpacked" if self._most_bytes == self._limits.unpacked else "--max-ratio"
            raise Unread("limit", f"unpacks to more than {self._most_bytes:,} bytes ({flag})")
        if CLOCK.now() > self._deadline:
            raise Unread("timeout", f"not finished in {self._limits.seconds:g} s (--max-seconds)")
