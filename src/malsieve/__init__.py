"""A layered malware scanner that explains its verdicts and admits what it could not read."""

from typing import TYPE_CHECKING

from malsieve.core.errors import MalsieveError
from malsieve.core.limits import Limits
from malsieve.core.report import Evidence, Gap, Level, Report, Verdict

if TYPE_CHECKING:
    from malsieve.engine.scanner import Scanner

__all__ = ["Evidence", "Gap", "Level", "Limits", "MalsieveError", "Report", "Scanner", "Verdict"]


def __getattr__(name: str) -> object:
    # Workers and most commands import this package and have no use for the Scanner.
    if name == "Scanner":
        from malsieve.engine.scanner import Scanner

        return Scanner
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
