"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager

from malsieve.core.errors import MalsieveError


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wraps the import of an optional package, to name the install command where it is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MalsieveError(
            f"This needs the '{extra}' extra ({error.name} is not installed). "
            f'In the malsieve checkout, run: pip install ".[{extra}]"'
        ) from error
