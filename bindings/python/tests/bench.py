"""Python's pairs in `cargo xtask bench bindings`: `connections|bulk ours|theirs COUNT`."""

import socket
import ssl
import sys
import threading
import time
from collections.abc import Callable

import kemtls

MEBIBYTE = 1 << 20
WRITE = bytes(64 << 10)


def contexts(stack: str) -> tuple[ssl.SSLContext, ssl.SSLContext]:
    client: ssl.SSLContext
    server: ssl.SSLContext
    if stack == "ours":
        client = kemtls.client_context(ca="ours/root.pem")
        server = kemtls.server_context(cert="ours/server.pem", key="ours/server.key")
        # The ssl module has no way to choose among the suites of TLS 1.3, and takes this one.
        client.set_ciphers("TLS_AES_256_GCM_SHA384")
    else:
        client = ssl.create_default_context(cafile="theirs/root.pem")
        server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.load_cert_chain("theirs/server.pem", "theirs/server.key")
        for context in client, server:
            context.minimum_version = ssl.TLSVersion.TLSv1_3
            context.set_ecdh_curve("X25519")
    server.num_tickets = 0
    return client, server


def without_delay(sock: socket.socket) -> socket.socket:
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return sock


def measure(
    stack: str,
    ask: Callable[[ssl.SSLSocket], None],
    answer: Callable[[ssl.SSLSocket], None],
    times: int,
) -> float:
    """The CPU seconds of this many connections, after one that warms up."""
    client, server = contexts(stack)
    listener = socket.create_server(("127.0.0.1", 0))

    def serve() -> None:
        for _ in range(1 + times):
            with server.wrap_socket(without_delay(listener.accept()[0]), True) as sock:
                answer(sock)
                sock.unwrap()

    def connect() -> None:
        plain = without_delay(socket.socket())
        plain.connect(listener.getsockname())
        with client.wrap_socket(plain, server_hostname="localhost") as sock:
            assert (sock.cipher() or [None])[0] == "TLS_AES_256_GCM_SHA384"
            ask(sock)
            sock.unwrap()

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    connect()
    start = time.process_time()
    for _ in range(times):
        connect()
    thread.join()
    return time.process_time() - start


def connections(stack: str, count: int) -> float:
    def ask(sock: ssl.SSLSocket) -> None:
        sock.sendall(b"?")
        assert sock.recv(1) == b"?"

    return measure(stack, ask, lambda sock: sock.sendall(sock.recv(1)), count)


def bulk(stack: str, count: int) -> float:
    def send(sock: ssl.SSLSocket) -> None:
        for _ in range(count * MEBIBYTE // len(WRITE)):
            sock.sendall(WRITE)

    def receive(sock: ssl.SSLSocket) -> None:
        buffer, left = bytearray(len(WRITE)), count * MEBIBYTE
        while left:
            size = sock.recv_into(buffer)
            assert size
            left -= size

    return measure(stack, send, receive, 1)


if __name__ == "__main__":
    job, stack, count = sys.argv[1:]
    print({"connections": connections, "bulk": bulk}[job](stack, int(count)))
