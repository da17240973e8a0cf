"""An APK: every entry as Android reads it, and a gap for each part of the app that cannot be parsed."""

from malsieve.formats.android.app import read_app
from malsieve.formats.android.archive import as_android_reads
from malsieve.formats.containers.zip import unpack_zip
from malsieve.formats.member import Unpacked, Unpacking
from malsieve.formats.sample import Sample


def unpack(sample: Sample, unpacking: Unpacking) -> Unpacked:
    app = sample.view(read_app)
    yield from app.gaps
    if app.is_read:
        yield from unpack_zip(sample, unpacking, lambda central, _: as_android_reads(sample.data, central))
    else:
        yield from unpack_zip(sample, unpacking)
