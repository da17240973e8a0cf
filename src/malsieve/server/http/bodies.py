"""Request bodies, within the limits on size and slowness."""

import asyncio
from collections.abc import AsyncIterator
from typing import TypeVar

import msgspec
from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header
from starlette.exceptions import HTTPException
from starlette.requests import Request

from malsieve.core.limits import MIB
from malsieve.server.service import MeteredUpload, Service, TooLarge

T = TypeVar("T")

_FORM_OVERHEAD = 1 << 16
_LARGEST_JSON = 4 * MIB


async def read_bytes(request: Request, service: Service, most: int) -> bytes:
    return b"".join([chunk async for chunk in _chunks(request, service, most)])


async def read_json(request: Request, service: Service, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(await read_bytes(request, service, _LARGEST_JSON) or b"{}", type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise HTTPException(400, f"The body is not the JSON that this route takes: {error}.") from error


async def read_file(request: Request, service: Service, upload: MeteredUpload) -> None:
    """The body itself, or the one file of a form."""
    if request.headers.get("content-encoding", "identity").lower() != "identity":
        raise HTTPException(415, "Send the file as it is, with no Content-Encoding.")
    kind, options = parse_options_header(request.headers.get("content-type"))
    most = service.terms.max_upload
    if kind.lower() != b"multipart/form-data":
        async for chunk in _chunks(request, service, most):
            upload.write(chunk)
        return
    try:
        form = _OneFileForm(options.get(b"boundary", b""), upload)
        async for chunk in _chunks(request, service, most + _FORM_OVERHEAD):
            form.parser.write(chunk)
    except FormParserError as error:
        raise HTTPException(400, f"The form is malformed: {error}") from error
    if not form.is_whole:
        raise HTTPException(400, "The form has no file, or ends too soon.")


class _OneFileForm:
    """A second part is refused, since the answer would pass it as clean unread."""

    def __init__(self, boundary: bytes, upload: MeteredUpload) -> None:
        self._upload = upload
        self._parts = 0
        self._headers = b""
        self.is_whole = False
        self.parser = MultipartParser(
            boundary,
            {
                "on_part_begin": self._begin,
                "on_header_value": self._add_header,
                "on_header_end": lambda: self._add_header(b"\n", 0, 1),
                "on_headers_finished": self._take_name,
                "on_part_data": lambda data, start, end: upload.write(data[start:end]),
                "on_end": self._end,
            },
        )

    def _begin(self) -> None:
        self._parts += 1
        if self._parts > 1:
            raise HTTPException(400, "Send one file in each request, and no other field.")

    def _add_header(self, data: bytes, start: int, end: int) -> None:
        self._headers = (self._headers + data[start:end])[:_FORM_OVERHEAD]

    def _take_name(self) -> None:
        for value in self._headers.splitlines():
            if name := parse_options_header(value)[1].get(b"filename"):
                self._upload.name = name.decode(errors="backslashreplace")

    def _end(self) -> None:
        self.is_whole = self._parts == 1


async def _chunks(request: Request, service: Service, most: int) -> AsyncIterator[bytes]:
    if int(request.headers.get("content-length", 0)) > most:
        raise TooLarge(most)
    terms, clock = service.terms, asyncio.get_running_loop().time
    stream, started, size = request.stream(), clock(), 0
    while True:
        async with asyncio.timeout_at(
            min(clock() + terms.client_seconds, started + terms.seconds_to_send(size))
        ):
            chunk = await anext(stream, None)
        if chunk is None:
            return
        size += len(chunk)
        if size > most:
            raise TooLarge(most)
        yield chunk
