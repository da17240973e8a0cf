"""`malsieve serve`"""

import dataclasses
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from malsieve.cli import console
from malsieve.cli.scanner_options import FailOn, ScannerOptions, parse_size, with_scanner_options
from malsieve.core.address import Address, Tcp, parse_address
from malsieve.core.errors import MalsieveError
from malsieve.core.extras import needs_extra
from malsieve.core.report import Verdict
from malsieve.server.clamd.daemon import serve_clamd
from malsieve.server.listening import address_of, listening
from malsieve.server.service import Service, Terms
from malsieve.server.updates import LiveScanner
from malsieve.store.home import default_home

if TYPE_CHECKING:
    from malsieve.server.http.access import Gatekeeper

app = console.command()

_DEFAULT = Terms()
_CLAMD, _HTTP = "127.0.0.1:3310", "127.0.0.1:8310"


@app.command(epilog="Example: malsieve serve --clamd /run/malsieve/clamd.sock --http 127.0.0.1:8310 --learn")
@with_scanner_options
def serve(
    options: ScannerOptions,
    clamd: Annotated[
        list[str] | None, typer.Option(metavar="HOST:PORT|SOCKET", help="Speak ClamAV's protocol here.")
    ] = None,
    http: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Serve the API and the page here.")
    ] = None,
    fail_on: FailOn = Verdict.INCOMPLETE,
    token_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The HTTP token. MALSIEVE_TOKEN will do too.")
    ] = None,
    allow_path: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", exists=True, help="Let TCP clients scan paths under it."),
    ] = None,
    socket_mode: Annotated[
        int, typer.Option(parser=partial(int, base=8), metavar="OCTAL", help="Of a Unix socket.")
    ] = "660",  # type: ignore[assignment]
    max_upload: Annotated[
        int, typer.Option(parser=parse_size, metavar="SIZE", show_default="1G", help="Of a stream or a body.")
    ] = _DEFAULT.max_upload,
    max_connections: Annotated[
        int, typer.Option(min=1, metavar="N", help="For each address.")
    ] = _DEFAULT.max_connections,
    client_seconds: Annotated[
        float, typer.Option(min=0.1, metavar="N", help="How long a client may stay silent.")
    ] = _DEFAULT.client_seconds,
) -> None:
    """Answer clamd's clients and HTTP from warm workers. With no address: 127.0.0.1, ports 3310 and 8310."""
    if not clamd and not http:
        clamd, http = [_CLAMD], _HTTP
    allowed = [path.resolve() for path in allow_path or ()]
    terms = Terms(fail_on, max_upload, max_connections, client_seconds, allowed)
    with ExitStack() as stack:
        servers: list[Callable[[Service], None]] = []
        news = []
        for address in map(parse_address, clamd or ()):
            listener = stack.enter_context(listening(address, socket_mode))
            servers.append(partial(serve_clamd, listener))
            news.append(f"clamd protocol on {address_of(listener)}")
        if http:
            gatekeeper, token_place = _gatekeeper(address := parse_address(http), token_file)
            from malsieve.server.http.daemon import serve_http

            listener = stack.enter_context(listening(address, socket_mode))
            servers.append(partial(serve_http, listener, gatekeeper=gatekeeper))
            secret = f"#token={gatekeeper.token}" if sys.stderr.isatty() else ""  # never into a log
            news.append(f"HTTP on http://{address_of(listener)}/{secret} (its token is in {token_place})")
        live = LiveScanner(
            lambda models: dataclasses.replace(options, model=models).scanner(),
            default_home(),
            options.rules or (),
            options.model or (),
        )
        stack.callback(lambda: live.scanner.close())
        _run(Service(live, terms), servers, news)


def _gatekeeper(address: Address, token_file: Path | None) -> tuple["Gatekeeper", object]:
    """And where its token came from."""
    with needs_extra("server"):
        import malsieve.server.http.daemon  # noqa: F401
        from malsieve.server.http.access import Gatekeeper, new_token, own_token_file, read_token

    is_local = not isinstance(address, Tcp) or address.is_loopback
    if not token_file and (token := os.environ.get("MALSIEVE_TOKEN", "").strip()):
        return Gatekeeper(token, is_local), "MALSIEVE_TOKEN"
    if not token_file and not is_local:
        raise MalsieveError(
            f"Other machines can reach {address}, so give --token-file, or set MALSIEVE_TOKEN."
        )
    try:
        token_file = token_file or own_token_file(default_home())
    except OSError:
        return Gatekeeper(new_token(), is_local), "memory alone, as the store is read-only"
    return Gatekeeper(read_token(token_file), is_local), token_file


def _run(service: Service, servers: list[Callable[[Service], None]], news: list[str]) -> None:
    """SIGTERM lets the requests in flight finish; Ctrl-C does not wait."""

    def serve_until_done(server: Callable[[Service], None]) -> None:
        try:
            server(service)
        finally:
            service.stopping.set()

    signal.signal(signal.SIGTERM, lambda *_: service.stopping.set())
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, lambda *_: service.live.update_soon())
    threading.Thread(target=service.live.watch, args=(service.stopping,), daemon=True).start()
    threads = [threading.Thread(target=serve_until_done, args=(server,), daemon=True) for server in servers]
    for thread in threads:
        thread.start()
    layers, missing = service.live.scanner.layers, service.live.scanner.missing
    degraded = f"; degraded: it lacks {', '.join(missing)}" if missing else ""
    for line in (*news, f"Ready, with {', '.join(layers)}{degraded}."):
        console.warn(line)
    for thread in threads:
        while thread.is_alive():
            thread.join(0.5)  # on Windows, Ctrl-C cannot interrupt a wait
