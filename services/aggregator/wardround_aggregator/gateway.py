"""The hub's one public port. It reads the server name in a TLS greeting and passes the bytes on, still encrypted."""

import contextlib
import fcntl
import os
import resource
import select
import socket
import ssl
import sys
import threading
import time
from collections.abc import Iterator, Mapping

from wardround.errors import UnavailableError

GREETING_SECONDS = 10
MAX_GREETING = 1 << 16
MAX_CONNECTIONS = 2000
_BURST, _PIPE = 1 << 16, 1 << 20


@contextlib.contextmanager
def gateway(host: str, port: int, routes: Mapping[str, str]) -> Iterator[int]:
    """Gives the port. `routes` maps a server name to "host:port"."""
    with contextlib.suppress(ValueError, OSError):  # the usual 1,024 descriptors are too few for a hundred sites
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    try:
        listener = socket.create_server(
            (host, port),
            family=socket.AF_INET6 if ":" in host else socket.AF_INET,
            dualstack_ipv6=host == "::",
            backlog=1024,
        )
    except (OSError, OverflowError) as error:
        raise UnavailableError(
            f"cannot listen on {host}:{port}: the port is busy, or the host is not this one"
        ) from error
    with listener:
        threading.Thread(target=_accept, args=(listener, routes), name="gateway", daemon=True).start()
        try:
            yield listener.getsockname()[1]
        finally:
            with contextlib.suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)


def _accept(listener: socket.socket, routes: Mapping[str, str]) -> None:
    room = threading.Semaphore(MAX_CONNECTIONS)

    def serve(outside: socket.socket) -> None:
        with outside, contextlib.suppress(OSError):
            _route(outside, routes)
        room.release()

    while listener.fileno() >= 0 and room.acquire():
        try:
            threading.Thread(target=serve, args=(listener.accept()[0],), daemon=True).start()
        except OSError:  # closing, or out of descriptors for now
            room.release()
            time.sleep(0.1)


def _route(outside: socket.socket, routes: Mapping[str, str]) -> None:
    name, greeting = _greeting(outside)
    if name not in routes:
        return
    host, _, port = routes[name].rpartition(":")
    with socket.create_connection((host, int(port)), GREETING_SECONDS) as inside:
        for end in (outside, inside):
            end.settimeout(None)
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        inside.sendall(greeting)
        back = threading.Thread(target=_pump, args=(inside, outside), daemon=True)
        back.start()
        _pump(outside, inside)
        back.join()


def _greeting(outside: socket.socket) -> tuple[str, bytes]:
    """OpenSSL parses the greeting, in a handshake that is dropped once it has seen the name."""
    names: list[str] = []
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.sni_callback = lambda _socket, name, _context: names.append(name or "")
    incoming = ssl.MemoryBIO()
    handshake = context.wrap_bio(incoming, ssl.MemoryBIO(), server_side=True)
    greeting, deadline = b"", time.monotonic() + GREETING_SECONDS
    while len(greeting) < MAX_GREETING and (left := deadline - time.monotonic()) > 0:
        outside.settimeout(left)
        if not (data := outside.recv(MAX_GREETING)):
            break
        greeting += data
        incoming.write(data)
        try:
            handshake.do_handshake()
        except ssl.SSLWantReadError:
            continue
        except ssl.SSLError:  # expected: it has no certificate
            break
    return names[0] if names else "", greeting


def _pump(source: socket.socket, sink: socket.socket) -> None:
    """Until either end closes. The services' own pings end a connection whose peer has vanished."""
    with contextlib.suppress(OSError):
        while data := source.recv(_BURST):
            sink.sendall(data)
            if sys.platform == "linux" and len(data) == _BURST:
                _splice(source.fileno(), sink.fileno())
    for end in (source, sink):
        with contextlib.suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)


if sys.platform == "linux":

    def _splice(source: int, sink: int) -> None:
        """Keeps a burst's bytes in the kernel. Its pipe then goes, since a user may hold few large ones."""
        (flowing := select.poll()).register(source, select.POLLIN)
        reader, writer = os.pipe()
        try:
            fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, _PIPE)
            while flowing.poll(50) and (size := os.splice(source, writer, _PIPE)):
                while size:
                    size -= os.splice(reader, sink, size)
        except PermissionError:  # none to be had now, and nothing has been read
            return
        finally:
            os.close(reader)
            os.close(writer)
