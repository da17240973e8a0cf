"""A run's tokens, spelt as in the MLRan data set, but without what names one sandbox's machine."""

import re
from collections.abc import Iterator

from malsieve.formats.sandbox.run import Run

# By the event's name in Cuckoo's summary: the start of its tokens, and what they say.
_EVENTS = {
    "regkey_opened": ("reg:OPENED", "opens the key"),
    "regkey_read": ("reg:READ", "reads the value"),
    "regkey_written": ("reg:WRITTEN", "writes the value"),
    "regkey_deleted": ("reg:DELETED", "deletes the key"),
    "file_created": ("file:CREATED", "creates"),
    "file_recreated": ("file:RECREATED", "creates or replaces"),
    "file_opened": ("file:OPENED", "opens"),
    "file_read": ("file:READ", "reads"),
    "file_written": ("file:WRITTEN", "writes"),
    "file_deleted": ("file:DELETED", "deletes"),
    "file_exists": ("file:EXISTS", "looks for"),
    "file_failed": ("file:FAILED", "fails to open"),
    "directory_created": ("directory:CREATED", "creates the folder"),
    "directory_enumerated": ("directory:ENUMERATED", "lists"),
    "dll_loaded": ("system:DLL_LOADED", "loads"),
    "command_line": ("system:COMMAND_LINE", "runs"),
    "mutex": ("system:MUTEX", "creates the mutex"),
    "guid": ("system:GUID", "uses the COM class or interface"),
}
WORDS = {
    **dict(_EVENTS.values()),
    "api": "calls",
    "drop:EXTENSION": "drops a file with the extension",
    "drop:TYPE": "drops a file of the type",
    "signature": "raises the sandbox's signature",
    "string": "holds the string",
}
KINDS = frozenset(start.partition(":")[0] for start in WORDS)

_HOST_IDENTIFIERS = [
    (re.compile(pattern, re.IGNORECASE), neutral)
    for pattern, neutral in (
        (r"S-1-5-21(?:-\d{1,10}){3,4}", "<sid>"),
        (r"HKEY_USERS\\<sid>(?!_)", "HKEY_CURRENT_USER"),
        (r"(volume\\?|wpad\\|tcpip6?_|interfaces\\)\{[0-9a-f-]{36}\}", r"\1<guid>"),
        (
            r"(:\\(?:users|documents and settings)\\)(?!(?:public|default|all users)\b)[^\\\"*]{1,64}",
            r"\1<user>",
        ),
    )
]
_ANY_IDENTIFIER = re.compile(r"s-1-5-21|\{|:\\users|:\\documents")
_ON_ANY_HOST = ("api:", "string:", "signature:", "drop:")


def tokens(run: Run) -> list[str]:
    return sorted(set(map(neutral, _as_found(run))))


def neutral(token: str) -> str:
    r"""With placeholders for a machine's users, volumes and adapters.

    >>> neutral(r"file:READ:c:\users\anna\notes.txt")
    'file:READ:c:\\users\\<user>\\notes.txt'
    """
    if not token.startswith(_ON_ANY_HOST) and _ANY_IDENTIFIER.search(token.lower()):
        for pattern, placeholder in _HOST_IDENTIFIERS:
            token = pattern.sub(placeholder, token)
    return token


def in_words(token: str) -> str:
    for start, words in WORDS.items():
        if token.startswith(f"{start}:"):
            return f"{words} {token[len(start) + 1 :]}"
    return token


def _as_found(run: Run) -> Iterator[str]:
    yield from (f"api:{name}" for name in run.calls)
    for event, (start, _) in _EVENTS.items():
        keeps_case = start.startswith("reg:")
        yield from (f"{start}:{value if keeps_case else value.lower()}" for value in run.seen(event))
    for name in run.dropped_names:
        if "." in name:
            yield f"drop:EXTENSION:{name.rpartition('.')[2].lower()}"
    yield from (f"drop:TYPE:{kind.lower().replace(' ', '_')}" for kind in run.dropped_types)
    yield from (f"signature:{name.lower()}" for name in run.signatures)
    yield from (f"string:{text.lower()}" for text in run.strings)
