"""Connected pairs, over loopback and in memory, and the `kemtls` command."""

import contextlib
import os
import socket
import ssl
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import cast

import kemtls

# No test waits this long unless it has failed.
TIMEOUT = 120


def arguments(line: str) -> list[str]:
    return [os.environ["KEMTLS_BIN"], *line.split()]


def command(line: str, data: bytes = b"") -> bytes:
    done = subprocess.run(arguments(line), input=data, capture_output=True, timeout=TIMEOUT)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def tcp_pair() -> tuple[socket.socket, socket.socket]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        near = socket.create_connection(listener.getsockname(), TIMEOUT)
        far = listener.accept()[0]
    far.settimeout(TIMEOUT)
    return near, far


@contextlib.contextmanager
def sockets(
    client: ssl.SSLContext, server: ssl.SSLContext
) -> Iterator[tuple[kemtls.SSLSocket, kemtls.SSLSocket]]:
    """A client's socket and a server's, after their handshake."""
    near, far = tcp_pair()
    with (
        client.wrap_socket(near, False, False, server_hostname="localhost") as ours,
        server.wrap_socket(far, True, False) as theirs,
    ):
        with ThreadPoolExecutor() as pool:
            accepted = pool.submit(theirs.do_handshake)
            ours.do_handshake()
            accepted.result()
        yield cast("kemtls.SSLSocket", ours), cast("kemtls.SSLSocket", theirs)


def read_to_end(sock: socket.socket) -> bytes:
    return b"".join(iter(lambda: sock.recv(65536), b""))


class Pair:
    """A client and a server over memory buffers. Making it runs the handshake."""

    def __init__(
        self, client: ssl.SSLContext, server: ssl.SSLContext, name: str = "localhost"
    ) -> None:
        self.up, self.down = ssl.MemoryBIO(), ssl.MemoryBIO()
        self.client = cast("kemtls.SSLObject", client.wrap_bio(self.down, self.up, False, name))
        self.server = cast("kemtls.SSLObject", server.wrap_bio(self.up, self.down, True))
        for side in [self.client, self.server] * 4:
            with contextlib.suppress(ssl.SSLWantReadError):
                side.do_handshake()
        # The client takes its ticket on the way to this byte.
        self.server.write(b"!")
        assert self.client.read() == b"!"

    @property
    def agreed(self) -> kemtls.Negotiated:
        negotiated = self.client.negotiated
        assert negotiated is not None
        return negotiated
