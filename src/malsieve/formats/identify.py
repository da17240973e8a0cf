"""A file's type, from its content alone. This runs on every member, so it reads only a few places."""

import mmap
import re
import zlib
from collections.abc import Callable
from functools import cache

from malsieve.formats import zip_directory

_Data = bytes | mmap.mmap
_HEAD = 1024
_LONGEST_HEADERS = 1 << 20  # of a mail; a log without blank lines looks the same, and has no end
_UTF8_MARK = b"\xef\xbb\xbf"

TEXT_TYPES = frozenset({"text", "script", "html", "xml", "vba", "sandbox-report"})
IMAGE_TYPES = frozenset({"png", "jpeg", "gif", "webp", "tiff", "bmp", "ico"})
PROGRAM_TYPES = frozenset({"pe", "elf", "macho", "dex"})
_NO_FILE = TEXT_TYPES | IMAGE_TYPES | {"empty", "data", "dos"}
_PDF_HOSTS = IMAGE_TYPES | PROGRAM_TYPES | {"dos", "java-class", "wasm", "lnk", "rtf", "eml", "mbox", "ole"}

_LZMA_WINDOW = rb"\0(?:%b\0\0|\0%b\0|\0\0%b)" % ((rb"[\1-\4\6\x08\x0c\x10\x18\x20\x30\x40\x60\x80\xc0]",) * 3)
_PKCS = rb"\x2a\x86\x48\x86\xf7\x0d\x01"
_BER_LENGTH = rb"(?:[\0-\x80]|\x81.|\x82..|\x83...|\x84....)"
_CMS = rb"\x30%b\x06[\x09\x0b]%b" % (_BER_LENGTH, _PKCS)

# Patterns for the first bytes. Those spelt in letters reach into a binary field, so prose does not match.
_MAGIC = {
    "pe": rb"MZ",
    "elf": rb"\x7fELF",
    "macho": rb"\xfe\xed\xfa[\xce\xcf]|[\xce\xcf]\xfa\xed\xfe|\xca\xfe\xba[\xbe\xbf]\0\0\0[\x01-\x1f]",
    "java-class": rb"\xca\xfe\xba\xbe",
    "dex": rb"dex\n0\d\d\0",
    "wasm": rb"\0asm",
    "android-message": rb"MSVA",
    "lnk": rb"L\0\0\0\x01\x14\x02\0",
    "png": rb"\x89PNG\r\n",
    "jpeg": rb"\xff\xd8\xff",
    "gif": rb"GIF8[79]a",
    "webp": rb"RIFF....WEBP",
    "tiff": rb"II\*\0|MM\0\*",
    "bmp": rb"BM....\0\0\0\0...\0[\x0c\x28\x38\x6c\x7c]\0\0\0",
    "ico": rb"\0\0\x01\0[\x01-\x40]\0...\0[\0\x01]\0",
    "zip": rb"PK(?:\x03\x04|\x05\x06|\x07\x08|00PK\x03\x04)",
    "gzip": rb"\x1f\x8b\x08",
    "bzip2": rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ\0",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "lzma": rb"[\0-\xe0]%b(?:\xff{8}|(?<=\x5d....)....\0{4})\0" % _LZMA_WINDOW,
    "lz4": rb"\x04\x22\x4d\x18|\x02\x21\x4c\x18",
    "lzip": rb"LZIP[\0\x01]",
    "compress": rb"\x1f\x9d[\x89-\x90]",
    "7z": rb"7z\xbc\xaf\x27\x1c",
    "rar": rb"Rar!\x1a\x07",
    "cab": rb"MSCF\0\0\0\0",
    "ar": rb"!<arch>\n",
    "cpio": rb"07070[12][0-9A-Fa-f]{104}|070707[0-7]{70}|\xc7\x71.{18}[^\0]\0|\x71\xc7.{18}\0[^\0]",
    "rpm": rb"\xed\xab\xee\xdb",
    "xar": rb"xar!\0",
    "lha": rb"..-l(?:h[0-7d]|z[45s])-.{13}[\0-\x03]",
    "arj": rb"\x60\xea.[\0-\x0a][\x1e-\x40].....\x02",
    "chm": rb"ITSF[\x02\x03]\0\0\0",
    "sis": rb"....(?:\x12\x3a\0\x10|\x6d\0\0\x10)\x19\x04\0\x10",
    "szdd": rb"SZDD\x88\xf0\x27\x33",
    "ole": rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    "activemime": rb"ActiveMime\0",
    "onenote": rb"\xe4\x52\x5c\x7b\x8c\xd8\xa7\x4d\xae\xb1\x53\x78\xd0\x29\x96\xd3",
    "tnef": rb"\x78\x9f\x3e\x22",
    "compressed-rtf": rb"...\0....(?:LZFu|MELA)",
    "signed-data": rb"%b\x07\x02.{0,200}%b\x07\x01\xa0%b[\x04\x24]" % (_CMS, _PKCS, _BER_LENGTH),
    "swf": rb"CWS[\x06-\x40]...[\0-\x08]\x78|ZWS[\x0d-\x40]...[\0-\x08]....\x5d",
    "rtf": rb"\{\\rt",  # all that Word asks for
    "pdf": rb"%PDF-",
    "sisx": rb"\x7a\x1a\x20\x10",
    "pst": rb"!BDN....S[MO].\0",
    "dbx": rb"\xcf\xad\x12\xfe",
    "mmdf": rb"\x01\x01\x01\x01\r?\n",
    "babyl": rb"BABYL OPTIONS:[^\x1f]{0,900}\x1f",
    "warc": rb"WARC/\d\.\d+\r\nWARC-",
    "stuffit": rb"SIT!.{6}rLau|StuffIt \(c\)1997-.{62}\r\n\x1a",
    "zoo": rb"ZOO .{16}\xdc\xa7\xc4\xfd",
    "zpaq": rb"7kSt\xa0\x31\x83\xd3",
    "pbzx": rb"pbzx\0\0\0\0",
    "rpm-payload": rb"07070X[0-9A-Fa-f]{8}\0",
    "lrzip": rb"LRZI\0",
    "kwaj": rb"KWAJ\x88\xf0\x27\xd1",
    "ace": rb".{7}\*\*ACE\*\*.{3}[\0-\x08]",
    "alz": rb"ALZ\x01",
    "egg": rb"EGGA\0\x01",
    "lzop": rb"\x89LZO\0",
    "zisofs": rb"\x37\xe4\x53\x96\xc9\xdb\xd6\x07",
    "installshield-cab": rb"ISc\(...[\x01\x02\x04]",
    "wim": rb"MSWIM\0\0\0",
    "squashfs": rb"hsqs.{24}[\x01-\x04]\0",
    "vhd": rb"conectix\0",
    "vhdx": rb"vhdxfile",
    "vmdk": rb"KDMV[\x01-\x03]\0",
    "qcow": rb"QFI\xfb",
    "encrypted": rb"Salted__|LUKS\xba\xbe|age-encryption\.org/v1\n|-----BEGIN PGP MESSAGE-----\s"
    rb"|\x8c\x0d\x04[\x02-\x0d]\x03|\x76\xe8\x04\x60\xc4\x11\xe3\x86"  # gpg -c, and Outlook's protected mail
    rb"|(?:\x84.|\x85[\1-\4].)\x03.{8}(?:[\x01\x10][\x03-\x10]|\x12[\1-\4].[\x04\x40])"  # gpg -e
    rb"|%b(?:\x07\x03|\x09\x10\x01\x17)" % _CMS,
    "disk-image": rb"[\xeb\xe9]..(?:NTFS    |EXFAT   |.{51}FAT1[26]|.{79}FAT32)",
}
_MAGIC_TYPES = list(_MAGIC)
_ANY_MAGIC = re.compile(b"|".join(b"(?:%b)()" % pattern for pattern in _MAGIC.values()), re.DOTALL)

# Too weak to overrule another type: a partition table, ext2 to 4, HFS+, APFS, VirtualBox, and raw CD sectors.
_RAW_DISK = re.compile(
    rb".{446}[\0\x80]...[^\0].{11}(?:[\0\x80].{15}){3}\x55\xaa.{1536}|.{1080}\x53\xef[\0-\3]\0[\1-\3]\0"
    rb"|.{1024}H(?:\+\0\x04|X\0\x05)|.{32}NXSB\0\x10|.{64}\x7f\x10\xda\xbe|\0\xff{10}\0\0\x02\0[\1\2]",
    re.DOTALL,
)

_TEXT_BYTES = bytes([*range(7, 14), 26, 27, *range(32, 256)])
_HTML_TAG = re.compile(
    rb"<(?:!doctype\s+html|html|head|body|script|iframe|meta|div|img|a|p|hta:\w+)[\s>/]", re.IGNORECASE
)
_SCRIPT = re.compile(rb"#!|<\?php|@echo\s+off", re.IGNORECASE)
# Apple Mail puts a line of its own before the headers, and other readers step over any but a boundary.
_HEADER_LINE = re.compile(rb"(?P<before>(?!--)[ -~]{1,200}+\r?\n)??[A-Za-z][\w.-]{0,70}+[ \t]*:")
_HEADER_BLOCK = re.compile(rb"(?:[^\r\n]++\r?\n?)++")
_MAIL_HEADER = re.compile(
    rb"^(?:(?:from|received|return-path|delivered-to|message-id|mime-version|content-transfer-encoding)"
    rb"[ \t]*:|content-type[ \t]*:\s*(?:multipart|message)/|(?-i:Content-Type): \w+/)",
    re.IGNORECASE | re.MULTILINE,
)
_MIME_HEADER = re.compile(rb"\n(?:mime-version|content-transfer-encoding)[ \t]*:", re.IGNORECASE)
MBOX_SEPARATOR = re.compile(  # told from prose by its time of day, or by the header that follows
    rb"From (?:\S++ +\w{3} \w{3} +\d+ \d\d:\d\d[^\n]{0,99}\n|[^\n]{0,998}\n(?=>?[A-Za-z][\w.-]{0,70}:))"
)
_PDF_OBJECT = re.compile(rb"obj\s*<<")
_JSON_OBJECT = re.compile(rb'\{\s*"')
_REPORT_KEYS = (
    ("behavior", "processes", "calls"),
    ("behavior", "processes", "processtree"),
    ("behavior", "apistats"),
    ("shutdown_on", "target", "signatures"),  # Cuckoo's, of a program that never started
)
_BUNDLE_FILES = (b"base.apk", b"toc.pb", b"manifest.json", b"info.json", b"meta.sai_v2.json")
_FILE_NAME = re.compile(rb"[^\0-\x1f\x7f]+\0")
_TAR_CHECKSUM = re.compile(rb" *([0-7]{3,7})[ \0]")


def identify(data: _Data) -> str:
    head = data[:_HEAD]
    if not head:
        return "empty"
    is_text = not head.translate(None, _TEXT_BYTES)
    kind = _magic_type(data, head)
    # A tar starts with a file name, which may happen to spell another type's magic.
    if not is_text and is_tar_header(head) and (not kind or (kind != "pe" and _FILE_NAME.match(head))):
        return "tar"
    return kind or _disk_type(data) or _text_type(data, head, is_text)


def all_types(data: _Data, main: str) -> list[str]:
    """The main type, then any other that a program could take the same bytes for."""
    types = [main]
    if (main == "data" or main in TEXT_TYPES) and _ends_as_pdf(data):
        types.append("pdf")
    if main in TEXT_TYPES and len(data) < 32774:
        return types
    head = data[:512]
    others = (
        "tar" if b"\0" in head and is_tar_header(head) else None,
        _magic_type(data, head) if main == "tar" and head.startswith(b"{") else None,
        "pdf" if main in _PDF_HOSTS and _holds_pdf(data) else None,
        _disk_type(data),
    )
    return types + [other for other in others if other and other != main]


def holds_file(head: bytes) -> bool:
    """Whether nameless bytes start like a program, an archive or a document."""
    return identify(head) not in _NO_FILE


def has_magic(data: _Data, at: int) -> bool:
    """A far quicker first test than `holds_file`, for where there are thousands of places to look."""
    return _ANY_MAGIC.match(data, at) is not None or data[at + 257 : at + 262] == b"ustar"


def _magic_type(data: _Data, head: bytes) -> str | None:
    magic = _ANY_MAGIC.match(head)
    if not magic:
        return None
    kind = _MAGIC_TYPES[(magic.lastindex or 0) - 1]
    return _REFINE[kind](data) if kind in _REFINE else kind


def is_tar_header(block: bytes) -> bool:
    """By its checksum, since the oldest dialect has no magic."""
    stated = _TAR_CHECKSUM.match(block, 148, 156)
    if not stated or len(block) < 512:
        return False
    return block[257:262] == b"ustar" or int(stated[1], 8) == sum(block[:148] + block[156:512]) + 8 * 32


def _disk_type(data: _Data) -> str | None:
    """Disk images, whose marks lie past a first part that may hold anything."""
    if len(data) < 2048:
        return None
    if data[32769:32774] == b"CD001":
        return "iso"
    if data[32769:32774] == b"BEA01":
        return "udf"
    footer = data[-512:-503]
    if footer == b"conectix\0":
        return "vhd"
    if footer.startswith(b"koly\0\0\0\4"):
        return "dmg"
    return "disk-image" if data[510:520] == b"\x55\xaaEFI PART" else None


def _holds_pdf(data: _Data) -> bool:
    """PDF readers accept a header anywhere in the first kilobyte."""
    at = data.find(b"%PDF-", 0, _HEAD + 5)
    return at >= 0 and _PDF_OBJECT.search(data, at, at + 4096) is not None


def _ends_as_pdf(data: _Data) -> bool:
    """Most readers other than Acrobat need no header at all."""
    tail = data[-48:].rstrip()
    return tail.endswith(b"%%EOF") and b"startxref" in tail


def _program_type(data: _Data) -> str | None:
    at = int.from_bytes(data[60:64], "little")
    if data[at : at + 4] == b"PE\0\0":
        return "pe"
    if data.find(b"This program", 64, 128) >= 0 and data[at : at + 2] not in (b"NE", b"LE", b"LX"):
        return "pe"  # cut short or mangled, which the PE view reports
    return "dos" if b"\0" in data[:64] else None


def _zip_type(data: _Data) -> str:
    listing = zip_directory.Listing(data)
    if manifest := listing.entry(b"AndroidManifest.xml"):
        is_built = listing.entry(b"classes.dex") or listing.entry(b"resources.arsc")
        return "apk" if is_built or not _is_source_xml(data, manifest) else "zip"
    if listing.mentions(b".apk") and any(map(listing.entry, _BUNDLE_FILES)):
        return "android-bundle"
    return "zip"


def _is_source_xml(data: _Data, entry: zip_directory.Entry) -> bool:
    """Libraries and source trees have their manifest as text, where apps have it compiled."""
    _, start = zip_directory.local_entry(data, entry.offset) or (entry, len(data))
    head = data[start : start + _HEAD]
    if entry.method == zip_directory.DEFLATED:
        try:
            head = zlib.decompressobj(-15).decompress(head, 64)
        except zlib.error:
            return False
    return head.removeprefix(_UTF8_MARK).lstrip().startswith(b"<")


def _dex_type(data: _Data) -> str:
    """A DEX file put before an APK is installed as that APK (the Janus flaw)."""
    return "apk" if _zip_type(data) == "apk" else "dex"


def _ar_type(data: _Data) -> str:
    return "deb" if data[8:21] == b"debian-binary" else "ar"


_REFINE: dict[str, Callable[[_Data], str | None]] = {
    "pe": _program_type,
    "zip": _zip_type,
    "dex": _dex_type,
    "ar": _ar_type,
}


def _text_type(data: _Data, head: bytes, is_text: bool) -> str:
    if is_wide := head.startswith((b"\xff\xfe", b"\xfe\xff")):
        head = head.decode("utf-16", "replace").encode()
        is_text = not head.translate(None, _TEXT_BYTES)
    start = head.removeprefix(_UTF8_MARK).lstrip()
    if not is_wide and (mail := _mail_type(data, start)):
        return mail
    if _holds_pdf(data):
        return "pdf"
    if _SCRIPT.match(start):
        return "script"
    if start.startswith(b"<") and _HTML_TAG.search(start):
        return "html"
    if is_text:
        return _plain_type(data, start)
    return "disk-image" if _RAW_DISK.match(data) else "data"


def _mail_type(data: _Data, start: bytes) -> str | None:
    if MBOX_SEPARATOR.match(start):
        return "mbox"
    line = _HEADER_LINE.match(start)
    if not line:
        return None
    headers = _HEADER_BLOCK.search(data, 0, _LONGEST_HEADERS)
    first, end = headers.span() if headers else (0, 0)
    if _MIME_HEADER.search(data, first, end):
        return "eml"
    opening = data[first : min(end, 1 << 16)].removeprefix(_UTF8_MARK)
    return "eml" if not line["before"] and _MAIL_HEADER.search(opening) else None


def _plain_type(data: _Data, start: bytes) -> str:
    if start.startswith((b"<?xml", b"<svg")):
        return "xml"
    if start.startswith(b"Attribute VB_"):
        return "vba"
    return "sandbox-report" if _JSON_OBJECT.match(start) and _has_report_keys(data) else "text"


def _has_report_keys(data: _Data) -> bool:
    encoding = "utf-16-le" if data[:2] == b"\xff\xfe" else "utf-8"
    holds = cache(lambda key: data.find(f'"{key}"'.encode(encoding)) >= 0)
    return any(all(map(holds, keys)) for keys in _REPORT_KEYS)
