"""What EMBER looks for in strings. The misspellings are the format's own."""

import string
from collections import deque
from enum import IntFlag
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Neighbour(IntFlag):
    """What the byte beside a text may be."""

    ANY = 1
    PRINTABLE = 2
    NOT_WORD = 4
    URL = 8
    SLASH = 16


class Text(NamedTuple):
    text: str
    exact_case: bool = False
    before: Neighbour = Neighbour.ANY
    after: Neighbour = Neighbour.ANY
    last_repeats: bool = False


_WORDS = (
    "html javascript <script powershell http:// https:// cookie internet download connect base64 encode "
    "decode cache certificate clipboard command create debug delete desktop directory disk environment enum "
    "exit file hostname install hidden keyboard memory module mutex password privilege process remote "
    "resource security service shell snapshot system thread token wallet window"
)
_EXACT_WORDS = (
    "/dev/ /proc/ /bin/ /usr/ /tmp/ /URI /FlateDecode /EmbeddedFile crypt "
    "Invoke-Expression Invoke-Command Start-process"
)
_LETTERS_AND_DIGITS = string.ascii_uppercase + string.ascii_lowercase + string.digits

TEXTS: dict[str, list[Text]] = {
    **{word: [Text(word)] for word in _WORDS.split()},
    **{word: [Text(word, True)] for word in _EXACT_WORDS.split()},
    ".click(": [Text("click", before=Neighbour.PRINTABLE)],
    # EMBER reads the alphabet as a regular expression, so its "9+/" never matches the real alphabet.
    "base64string": [Text(_LETTERS_AND_DIGITS, True, after=Neighbour.SLASH, last_repeats=True)],
    "dos_msg": [Text("!This program ", True)],
    "file_path": [Text("C:/", True, Neighbour.NOT_WORD)],
    "ftp": [Text("ftp:")],
    "get": [Text("GET /")],
    "http": [Text("HTTP/")],
    "onlick": [Text("onclick")],
    "post": [Text("POST /")],
    "registry_key": [Text(hive, True, Neighbour.NOT_WORD) for hive in ("KHEY_", "KHLM", "HKCU")],
    "url": [Text(f"{way}://", True, Neighbour.NOT_WORD, Neighbour.URL) for way in ("http", "https", "ftp")],
    "useragent": [Text("User-Agent")],
}
SHAPES = {  # matched by code in `strings`
    "btc_wallet": "something shaped like a Bitcoin address",
    "email_addr": "a MAC address",
    "ipv4_addr": "an IPv4 address",
    "ipv6_addr": "part of an IPv6 address",
    "mac_addr": "a MAC address",
}
NAMES = sorted([*TEXTS, *SHAPES])
SYMBOLS = 64
_RULE = np.dtype(
    [(name, np.int8) for name in ("next", "pattern", "length", "before", "after", "last_repeats")]
)


class Automaton(NamedTuple):
    """Aho-Corasick over all texts, blind to case. A hit still needs its case and neighbours checked."""

    symbols: NDArray[np.uint8]  # by byte
    moves: NDArray[np.uint16]  # by state plus symbol; states are multiples of SYMBOLS to spare a product
    hits: NDArray[np.int8]  # by state: the longest text that ends here, or -1
    rules: NDArray[Any]  # by text; `next` is another text that ends where it does, or -1
    spellings: NDArray[np.uint8]  # by text: the bytes whose case matters, last first
    neighbours: NDArray[np.uint8]  # by byte


def byte_table(characters: str, value: int = 1) -> NDArray[np.uint8]:
    table = np.zeros(256, np.uint8)
    table[list(characters.encode())] = value
    return table


def build_automaton() -> Automaton:
    texts = [(NAMES.index(name), text) for name, variants in TEXTS.items() for text in variants]
    alphabet = sorted({character for _, text in texts for character in text.text.lower()})
    symbols = np.zeros(256, np.uint8)
    for symbol, character in enumerate(alphabet, 1):
        symbols[[ord(character), ord(character.upper())]] = symbol
    moves, hits, next_hits = _link([text.text.encode().translate(symbols.tobytes()) for _, text in texts])
    rules = [
        (next_hit, pattern, len(text.text), text.before, text.after, text.last_repeats)
        for next_hit, (pattern, text) in zip(next_hits, texts, strict=True)
    ]
    spellings = b"".join((text.text[::-1] * text.exact_case).encode().ljust(64, b"\0") for _, text in texts)
    neighbours = (
        np.uint8(Neighbour.ANY)
        | byte_table(bytes(range(0x20, 0x80)).decode(), Neighbour.PRINTABLE)
        | byte_table(_LETTERS_AND_DIGITS + "_", Neighbour.NOT_WORD) ^ np.uint8(Neighbour.NOT_WORD)
        | byte_table(_LETTERS_AND_DIGITS + "-._~:?#[]@!$&'()*+,;=", Neighbour.URL)
        | byte_table("/", Neighbour.SLASH)
    )
    spelling_rows = np.frombuffer(spellings, np.uint8).reshape(-1, 64)
    return Automaton(
        symbols, moves, np.array(hits, np.int8), np.array(rules, _RULE), spelling_rows, neighbours
    )


def _link(words: list[bytes]) -> tuple[NDArray[np.uint16], list[int], list[int]]:
    """The moves, each state's first hit, and each word's next hit."""
    children: list[dict[int, int]] = [{}]
    endings: dict[int, list[int]] = {}
    for number, word in enumerate(words):
        state = 0
        for symbol in word:
            state = children[state].setdefault(symbol, len(children))
            if state == len(children):
                children.append({})
        endings.setdefault(state, []).append(number)

    moves = np.zeros((len(children), SYMBOLS), np.uint16)
    hits, next_hits = [-1] * len(children), [-1] * len(words)
    queue = deque([(0, 0)])
    while queue:
        state, fallback = queue.popleft()
        moves[state], hits[state] = moves[fallback], hits[fallback]
        for number in endings.get(state, ()):
            next_hits[number], hits[state] = hits[state], number
        for symbol, child in children[state].items():
            queue.append((child, int(moves[state, symbol])))
            moves[state, symbol] = child
    return moves.ravel() * SYMBOLS, hits, next_hits
