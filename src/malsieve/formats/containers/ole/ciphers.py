"""Encrypted Office documents, through msoffcrypto."""

import io
import re
from collections.abc import Iterator

import msoffcrypto
from msoffcrypto.exceptions import InvalidKeyError

from malsieve.core.errors import Unread
from malsieve.core.limits import MIB
from malsieve.formats.compound import Compound
from malsieve.formats.containers._shared.findings import no_password
from malsieve.formats.sample import Data
from malsieve.formats.streams import Slice, head_of

# Excel and PowerPoint try these before they ask, so such documents open like any other.
_BUILT_IN_PASSWORDS = ("VelvetSweatshop", "/01Hannes Ruescher/01")
_LARGEST = 128 * MIB  # the library works in memory
_TOO_MANY_ROUNDS = re.compile(rb"spinCount\s*=\s*.\d{7}")


def decrypted(data: Data, file: Compound, passwords: tuple[str, ...]) -> Iterator[bytes]:
    if len(data) > _LARGEST or _TOO_MANY_ROUNDS.search(head_of(file.stream("EncryptionInfo") or (), MIB)):
        raise Unread("encrypted", "the document is encrypted, and would cost too much to decrypt")
    if any(stream.size > len(data) for stream in file.streams):  # olefile would try to read that much
        raise Unread("damaged", "the encrypted document has a stream that is larger than the file")
    for password in (*_BUILT_IN_PASSWORDS, *passwords):
        plain = io.BytesIO()
        try:
            document = msoffcrypto.OfficeFile(io.BytesIO(data))
            document.load_key(password, **({"verify_password": True} if document.format == "ooxml" else {}))
            document.decrypt(plain)
        except InvalidKeyError:
            continue
        except Exception as error:  # it lets through whatever a malformed or unknown scheme sets off
            raise Unread(
                "encrypted", f"the document is encrypted in a way that we cannot undo ({error})"
            ) from error
        yield from Slice(plain.getvalue())
        return
    raise no_password("the document")
