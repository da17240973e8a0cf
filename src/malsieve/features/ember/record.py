"""EMBER's raw features, as its JSON Lines files spell them. The PE parts are empty for other files."""

from typing import Annotated, Any

from msgspec import Meta, Struct, field

Histogram = Annotated[list[float], Meta(min_length=256, max_length=256)]


class General(Struct):
    size: int
    entropy: float
    is_pe: int
    start_bytes: tuple[int, int, int, int]


class Strings(Struct):
    numstrings: int
    avlength: float
    printabledist: Annotated[list[float], Meta(min_length=96, max_length=96)]
    printables: int
    entropy: float
    string_counts: dict[str, int]


class Section(Struct):
    name: str
    size: int
    entropy: float
    vsize: int
    size_ratio: float
    vsize_ratio: float
    props: tuple[str, ...]


class Overlay(Struct, frozen=True):
    size: int = 0
    size_ratio: float = 0
    entropy: float = 0


class Sections(Struct):
    entry: str | None = None
    sections: list[Section] = []
    overlay: Overlay = Overlay()


class Directory(Struct):
    """The first in the list has only the two flags."""

    name: str = ""
    size: int = 0
    virtual_address: int = 0
    has_relocs: int = 0
    has_dynamic_relocs: int = 0


class Authenticode(Struct):
    num_certs: int = 0  # signatures, despite the name
    self_signed: int = 0
    empty_program_name: int = 0
    no_countersigner: int = 0
    parse_error: int = 0
    chain_max_depth: int = 0
    latest_signing_time: float = 0
    signing_time_diff: float = 0


class Record(Struct):
    general: General
    histogram: Histogram
    byteentropy: Histogram
    strings: Strings
    header: dict[str, dict[str, Any]] = {}  # by `layout.HEADER_FIELDS`
    section: Sections = field(default_factory=Sections)
    imports: dict[str, list[str]] = {}
    exports: list[str] = []
    datadirectories: list[Directory] = []
    richheader: list[int] = []
    authenticode: Authenticode = field(default_factory=Authenticode)
    pefilewarnings: list[str] = []
