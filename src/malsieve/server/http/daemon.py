"""Runs the application on uvicorn, with the limits on connections that uvicorn lacks."""

import asyncio
import socket
import threading

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from malsieve.server.http.access import Gatekeeper
from malsieve.server.http.app import create_app
from malsieve.server.service import Service


def serve_http(listener: socket.socket, service: Service, gatekeeper: Gatekeeper) -> None:
    """Returns once the service is stopping and every request in flight has its answer."""
    server = uvicorn.Server(
        uvicorn.Config(
            create_app(service, gatekeeper),
            http=_guarded_protocol(service),
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
        )
    )

    def stop() -> None:
        service.stopping.wait()
        server.should_exit = True

    threading.Thread(target=stop, daemon=True).start()
    server.run([listener])


def _guarded_protocol(service: Service) -> type[asyncio.Protocol]:
    class Guarded(H11Protocol):
        """Refuses a connection too many, and drops one that is slow with its headers or with our answer."""

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self._timer = self.loop.call_later(service.terms.client_seconds, self._drop_if_stalled, None)
            if len(self.connections) > service.terms.max_connections:
                transport.write(_busy_response(service))
                transport.close()

        def connection_lost(self, exc: Exception | None) -> None:
            self._timer.cancel()
            super().connection_lost(exc)

        def _drop_if_stalled(self, earlier_cycle: object) -> None:
            is_our_turn = self.cycle is not None and not self.cycle.response_started
            if self.cycle is earlier_cycle and not is_our_turn:
                self.transport.abort()
            else:
                seen = object() if is_our_turn else self.cycle
                self._timer = self.loop.call_later(service.terms.client_seconds, self._drop_if_stalled, seen)

    return Guarded


def _busy_response(service: Service) -> bytes:
    body = f'{{"error":"{service.refusal()}."}}'
    head = "HTTP/1.1 503 Service Unavailable", "Content-Type: application/json", "Retry-After: 1"
    return "\r\n".join([*head, f"Content-Length: {len(body)}", "Connection: close", "", body]).encode()
