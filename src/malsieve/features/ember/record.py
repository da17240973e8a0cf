"""EMBER's raw features, as its JSON Lines files spell them. The PE parts are empty for other files."""

from typing import Annotated, Any

from msgspec import Meta, Struct, defstruct, field

from malsieve.features.ember.header_fields import COFF_FIELDS, DOS_FIELDS, OPTIONAL_FIELDS, HeaderField

Histogram = Annotated[list[int], Meta(min_length=256, max_length=256)]


class General(Struct, gc=False):
    size: int
    entropy: float
    is_pe: int
    start_bytes: tuple[int, int, int, int]


class Strings(Struct, gc=False):
    numstrings: int
    avlength: float
    printabledist: Annotated[list[int], Meta(min_length=96, max_length=96)]
    printables: int
    entropy: float
    string_counts: dict[str, int]


def _header_part(name: str, fields: list[HeaderField], flags: str) -> Any:
    kinds = [(each.key, str if each.key in ("machine", "subsystem") else int) for each in fields]
    return defstruct(name, [*kinds, (flags, tuple[str, ...])])


Coff: Any = _header_part("Coff", COFF_FIELDS, "characteristics")
Optional: Any = _header_part("Optional", OPTIONAL_FIELDS, "dll_characteristics")
Dos: Any = defstruct("Dos", [(name, int) for name in DOS_FIELDS])


class Header(Struct, gc=False):
    coff: Coff | None = None
    optional: Optional | None = None
    dos: Dos | None = None


class Section(Struct, gc=False):
    name: str
    size: int
    entropy: float
    vsize: int
    size_ratio: float
    vsize_ratio: float
    props: tuple[str, ...]


class Overlay(Struct, frozen=True, gc=False):
    size: int = 0
    size_ratio: float = 0
    entropy: float = 0


class Sections(Struct, gc=False):
    entry: str | None = None
    sections: list[Section] = []
    overlay: Overlay = Overlay()


class Directory(Struct, gc=False):
    """The first in the list has only the two flags."""

    name: str = ""
    size: int = 0
    virtual_address: int = 0
    has_relocs: int = 0
    has_dynamic_relocs: int = 0


class Authenticode(Struct, gc=False):
    num_certs: int = 0  # signatures, despite the name
    self_signed: int = 0
    empty_program_name: int = 0
    no_countersigner: int = 0
    parse_error: int = 0
    chain_max_depth: int = 0
    latest_signing_time: float = 0
    signing_time_diff: float = 0


class Record(Struct, gc=False):
    general: General
    histogram: Histogram
    byteentropy: Histogram
    strings: Strings
    header: Header = field(default_factory=Header)
    section: Sections = field(default_factory=Sections)
    imports: dict[str, list[str]] = {}
    exports: list[str] = []
    datadirectories: list[Directory] = []
    richheader: list[int] = []
    authenticode: Authenticode = field(default_factory=Authenticode)
    pefilewarnings: list[str] = []
