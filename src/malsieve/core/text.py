"""Text for people: what came from a scanned file or its name, and counts and lists in messages."""

from collections.abc import Sequence


def printable(text: str) -> str:
    """Spell out control, bidirectional and other invisible characters, so they cannot act on a screen."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def valid_text(name: str) -> str:
    """A file name as valid Unicode: bytes that are not UTF-8 become `\\xNN`."""
    if name.isascii():
        return name
    try:
        return name.encode(errors="surrogateescape").decode(errors="backslashreplace")
    except UnicodeEncodeError:  # a lone UTF-16 surrogate, which Windows allows in a name
        return name.encode(errors="backslashreplace").decode()


def listing(names: Sequence[str], most: int = 5) -> str:
    """The first few, and how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
