"""Python's client and server in the matrix of `cargo xtask bindings`."""

import json
import socket
import ssl
import sys
from typing import Any

import kemtls


def serve(options: dict[str, Any]) -> None:
    context = kemtls.server_context(**options)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        print(listener.getsockname()[1], flush=True)
        while True:
            try:
                plain = listener.accept()[0]
                with context.wrap_socket(plain, True) as sock, sock.makefile("rb") as file:
                    sock.sendall(file.readline())
                    negotiated = sock.negotiated
                    sock.unwrap()
                print(json.dumps(negotiated), flush=True)
            except OSError as error:
                report(error)


def connect(port: int, name: str, options: dict[str, Any]) -> None:
    context = kemtls.client_context(**options)
    plain = socket.create_connection(("127.0.0.1", port))
    try:
        with context.wrap_socket(plain, server_hostname=name) as sock, sock.makefile("rb") as file:
            sock.sendall(sys.stdin.buffer.read())
            print(file.read().decode(), json.dumps(sock.negotiated), sep="")
    except ssl.SSLError as error:
        report(error)


def report(error: OSError) -> None:
    print(json.dumps({"error": vars(error)["cause"]}), flush=True)


def parse(options: list[str]) -> dict[str, Any]:
    return dict(option.split("=", 1) for option in options)


if __name__ == "__main__":
    if sys.argv[1] == "server":
        serve(parse(sys.argv[2:]))
    else:
        connect(int(sys.argv[2]), sys.argv[3], parse(sys.argv[4:]))
