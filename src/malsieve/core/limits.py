"""How much work one scanned file may cost."""

from dataclasses import dataclass

MIB = 1 << 20
GIB = 1 << 30


@dataclass(frozen=True)
class Limits:
    """Each holds for one top-level file with all its members. Passing one is a gap, never a silent skip."""

    file_size: int = 2 * GIB  # larger files still meet hashes and rules
    unpacked: int = 4 * GIB
    ratio: int = 250  # unpacked bytes per byte of the file
    depth: int = 16
    members: int = 200_000
    seconds: float = 120
    memory: int = 2 * GIB  # of one worker, mapped files aside; held where the system can

    def unpacked_from(self, size: int) -> int:
        """The bytes that a file of this size may unpack to. Small files are spared the ratio."""
        return min(self.unpacked, max(256 * MIB, size * self.ratio))
