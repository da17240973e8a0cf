"""Small, harmless Android apps for tests: real containers and tables, with no bytecode in them."""

import datetime
import functools
import io
import struct
import zipfile
from xml.etree import ElementTree

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7

ANDROID = "http://schemas.android.com/apk/res/android"
RESOURCE_IDS = {
    "name": 0x01010003,
    "permission": 0x01010006,
    "debuggable": 0x0101000F,
    "priority": 0x0101001C,
    "minSdkVersion": 0x0101020C,
    "versionCode": 0x0101021B,
}
NONE = 0xFFFFFFFF


def manifest(body="", attributes='package="org.example.app"', utf8=False):
    """Compiled XML from source, in which the prefix `a:` stands for Android's namespace."""
    root = ElementTree.fromstring(f'<manifest xmlns:a="{ANDROID}" {attributes}>{body}</manifest>')
    strings = {name: index for index, name in enumerate(RESOURCE_IDS)}

    def index(text):
        return strings.setdefault(text, len(strings))

    def attribute(key, value):
        namespace, _, name = key.lstrip("{").rpartition("}")
        typed = (NONE, 0x10, int(value)) if value.isdigit() else (index(value), 3, index(value))
        return struct.pack(
            "<IIIHxBI", index(namespace) if namespace else NONE, index(name), typed[0], 8, *typed[1:]
        )

    def node(kind, content):
        return _chunk(kind, struct.pack("<II", 1, NONE), content)

    def element(source):
        name = struct.pack("<II", NONE, index(source.tag))
        layout = struct.pack("<HHH6x", 20, 20, len(source.attrib))
        start = node(0x102, name + layout + b"".join(attribute(*pair) for pair in source.items()))
        return start + b"".join(map(element, source)) + node(0x103, name)

    namespace = struct.pack("<II", index("android"), index(ANDROID))
    nodes = node(0x100, namespace) + element(root) + node(0x101, namespace)
    resources = _chunk(0x180, b"", _words(RESOURCE_IDS.values()))
    return _chunk(3, b"", _string_pool(strings, utf8) + resources + nodes)


def _chunk(kind, header, body):
    return struct.pack("<HHI", kind, 8 + len(header), 8 + len(header) + len(body)) + header + body


def _words(numbers):
    return b"".join(struct.pack("<I", number) for number in numbers)


def _string_pool(strings, utf8):
    def length(count):
        return bytes([count]) if count < 0x80 else struct.pack(">H", count | 0x8000)

    offsets, data = [], b""
    for text in strings:
        offsets.append(len(data))
        if utf8:
            data += length(len(text)) + length(len(text.encode())) + text.encode() + b"\0"
        else:
            data += struct.pack("<H", len(text)) + text.encode("utf-16-le") + b"\0\0"
    header = _words([len(offsets), 0, 0x100 * utf8, 28 + 4 * len(offsets), 0])
    return _chunk(1, header, _words(offsets) + data + bytes(-len(data) % 4))


def dex(classes=("org.example.app.Main",), methods=(), fields=(), strings=(), start=0, version=b"035"):
    """`methods` are (`class.method`, parameter count), and `fields` are (`class.field`, type descriptor)."""

    def descriptor(name):
        return f"L{name.replace('.', '/')};"

    def owned(members):
        return [
            (descriptor(name.rpartition(".")[0]), name.rpartition(".")[2], rest) for name, rest in members
        ]

    methods, fields = owned(methods), owned(fields)
    arities = sorted({arity for *_, arity in methods})
    types = sorted(
        {"V", "I", *map(descriptor, classes), *(m[0] for m in methods + fields), *(f[2] for f in fields)}
    )
    texts = sorted({*types, *strings, *(m[1] for m in methods + fields), *("V" + "I" * n for n in arities)})
    text_at, type_at = ({each: i for i, each in enumerate(table)} for table in (texts, types))
    counts = [len(texts), len(types), len(arities), len(fields), len(methods), len(classes)]
    places, at = [], start + 0x70
    for count, row in zip(counts, (4, 4, 12, 8, 8, 32), strict=True):
        places += [count, at]
        at += count * row
    data = bytearray()

    def put(item):
        data.extend(item)
        return at + len(data) - len(item)

    def parameters(count):
        return put(_words([count]) + struct.pack("<H", type_at["I"]) * (count + count % 2)) if count else 0

    protos = _words(word for n in arities for word in (text_at["V" + "I" * n], type_at["V"], parameters(n)))
    tables = [
        _words([put(_uleb(len(text)) + text.encode() + b"\0") for text in texts]),
        _words(text_at[each] for each in types),
        protos,
        *(struct.pack("<HHI", type_at[owner], type_at[kind], text_at[name]) for owner, name, kind in fields),
        *(struct.pack("<HHI", type_at[owner], arities.index(n), text_at[name]) for owner, name, n in methods),
        *(_words([type_at[descriptor(name)], 1, NONE, 0, NONE, 0, 0, 0]) for name in classes),
    ]
    size = at + len(data) - start
    header = (
        b"dex\n" + version + bytes(25) + _words([size, 0x70, 0x12345678, 0, 0, 0, *places, len(data), at])
    )
    return header + b"".join(tables) + data


def _uleb(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _uleb(number >> 7)


def archive(entries, method=zipfile.ZIP_DEFLATED):
    """A zip of a mapping, or of (name, content) pairs."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as written:
        for name, content in entries.items() if isinstance(entries, dict) else entries:
            written.writestr(zipfile.ZipInfo(name), content, method)
    return buffer.getvalue()


def apk(xml=None, code=None, files=(), method=zipfile.ZIP_DEFLATED):
    main = {"AndroidManifest.xml": xml or manifest(), "classes.dex": code or dex()}
    return archive(main | dict(files), method)


def app_with(tokens, files=()):
    """An app whose features hold these tokens."""
    values = {kind: [] for kind in ("permission", "hardware", "action", "api", "string")}
    components = ""
    for kind, _, value in (token.partition(":") for token in tokens):
        if kind in values:
            values[kind].append(value)
        else:
            components += f'<{kind} a:name="{value}"/>'

    def tags(tag, kind):
        return "".join(f'<{tag} a:name="{value}"/>' for value in values[kind])

    intents = (
        f'<activity a:name=".Entry"><intent-filter>{tags("action", "action")}</intent-filter></activity>'
    )
    body = tags("uses-permission", "permission") + tags("uses-feature", "hardware")
    classes = [api for api in values["api"] if api.endswith("httppost")]
    calls = [(f"{api}.<init>" if api in classes else api, 0) for api in values["api"]]
    code = dex(methods=calls, strings=values["string"])
    return apk(manifest(f"{body}<application>{intents}{components}</application>"), code, files)


@functools.cache
def signer(name):
    key = ec.derive_private_key(1 + sum(name.encode()), ec.SECP256R1())
    subject = x509.Name.from_rfc4514_string(f"CN={name},O=Example")
    first = datetime.datetime(2020, 1, 1)
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), sum(name.encode()))
    builder = builder.not_valid_before(first).not_valid_after(first + datetime.timedelta(days=9000))
    return builder.sign(key, hashes.SHA256()), key


def jar_signature(name, also_carrying=()):
    builder = pkcs7.PKCS7SignatureBuilder().set_data(b"").add_signer(*signer(name), hashes.SHA256())
    for other in also_carrying:
        builder = builder.add_certificate(signer(other)[0])
    return builder.sign(Encoding.DER, [pkcs7.PKCS7Options.DetachedSignature])


def with_signing_block(app, signers):
    """`signers` maps a scheme's id to a name. The block holds certificates, but no signature."""

    def sized(data):
        return _words([len(data)]) + data

    pairs = b""
    for scheme, name in signers.items():
        certificate = signer(name)[0].public_bytes(Encoding.DER)
        value = sized(sized(sized(sized(b"") + sized(sized(certificate)))))
        pairs += struct.pack("<QI", 4 + len(value), scheme) + value
    size = struct.pack("<Q", len(pairs) + 24)
    block = size + pairs + size + b"APK Sig Block 42"
    (directory,) = struct.unpack("<I", app[-6:-2])
    return app[:directory] + block + app[directory:-6] + _words([directory + len(block)]) + app[-2:]


def patched(data, at, layout, *values):
    new = struct.pack(layout, *values)
    return data[:at] + new + data[at + len(new) :]
