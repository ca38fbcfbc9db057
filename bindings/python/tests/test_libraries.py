"""Every HTTP client against every server, the `kemtls` command among both."""

import asyncio
import contextlib
import http.server
import json
import random
import re
import socket
import ssl
import subprocess
import threading
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import aiohttp
import aiohttp.web
import httpx
import pytest
import requests
import uvicorn

import kemtls
from kemtls.requests import Adapter
from kit import TIMEOUT, arguments, read_to_end

BODY = random.Random(2).randbytes(300_000)
REQUEST = b"GET / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
RESPONSE = b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%b" % (
    len(BODY),
    BODY,
)

# With this requirement, a page that arrives has come over KEMTLS.
REQUIRED = "kemtls"

Client = Callable[[ssl.SSLContext, int], bytes]


@pytest.fixture(autouse=True)
def without_the_environments_settings(monkeypatch: pytest.MonkeyPatch) -> None:
    for name in ["no_proxy", "NO_PROXY"]:
        monkeypatch.setenv(name, "*")
    for name in ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"]:
        monkeypatch.delenv(name, raising=False)


class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        # It gives no length, so the page ends with the connection.
        self.send_response(200)
        self.end_headers()
        self.wfile.write(BODY)


@contextlib.contextmanager
def in_thread(run: Callable[[], object], stop: Callable[[], object]) -> Iterator[None]:
    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield
    finally:
        stop()
        thread.join()


def http_server(context: ssl.SSLContext | None) -> Iterator[int]:
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Page) as server:
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        with in_thread(lambda: server.serve_forever(0.05), server.shutdown):
            yield server.server_port


def on_event_loop(handle: Callable[[], Any], context: ssl.SSLContext) -> Iterator[int]:
    with asyncio.Runner() as runner:
        loop = runner.get_loop()
        server = loop.run_until_complete(loop.create_server(handle, "127.0.0.1", 0, ssl=context))
        with in_thread(loop.run_forever, lambda: loop.call_soon_threadsafe(loop.stop)):
            yield server.sockets[0].getsockname()[1]
        server.close()


def asyncio_server(context: ssl.SSLContext) -> Iterator[int]:
    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer):
            await reader.readuntil(b"\r\n\r\n")
            writer.write(RESPONSE)

    yield from on_event_loop(
        lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader(), answer), context
    )


def aiohttp_server(context: ssl.SSLContext) -> Iterator[int]:
    async def answer(_request: aiohttp.web.BaseRequest) -> aiohttp.web.Response:
        return aiohttp.web.Response(body=BODY)

    yield from on_event_loop(lambda: aiohttp.web.Server(answer)(), context)


def uvicorn_server(context: ssl.SSLContext) -> Iterator[int]:
    async def app(_scope: Any, _receive: Any, send: Any) -> None:
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": BODY})

    config = uvicorn.Config(app, lifespan="off", ssl_context_factory=lambda *_: context)
    server = uvicorn.Server(config)
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        in_thread(lambda: server.run([listener]), lambda: setattr(server, "should_exit", True)),
    ):
        yield listener.getsockname()[1]


def kemtls_serve(_context: ssl.SSLContext) -> Iterator[int]:
    with contextlib.contextmanager(http_server)(None) as backend:
        line = f"serve --listen 127.0.0.1:0 --forward 127.0.0.1:{backend}"
        program = arguments(f"{line} --cert server.pem --key server.key")
        with subprocess.Popen(program, stderr=subprocess.PIPE, text=True) as process:
            try:
                assert process.stderr
                found = (re.search(r"listening on \S+:(\d+)", line) for line in process.stderr)
                yield int(next(filter(None, found))[1])
            finally:
                process.kill()


@pytest.fixture(
    scope="module",
    params=[http_server, asyncio_server, aiohttp_server, uvicorn_server, kemtls_serve],
)
def port(request: pytest.FixtureRequest) -> Iterator[int]:
    yield from request.param(kemtls.server_context(cert="server.pem", key="server.key"))


def url(port: int) -> str:
    return f"https://127.0.0.1:{port}/"


def body_of(response: bytes) -> bytes:
    head, _, body = response.partition(b"\r\n\r\n")
    return body.partition(b"\r\n")[2][: len(BODY)] if b"chunked" in head else body


def by_socket(context: ssl.SSLContext, port: int) -> bytes:
    plain = socket.create_connection(("127.0.0.1", port), TIMEOUT)
    with context.wrap_socket(plain, server_hostname="localhost") as sock:
        sock.sendall(REQUEST)
        return body_of(read_to_end(sock))


def by_asyncio(context: ssl.SSLContext, port: int) -> bytes:
    async def get() -> bytes:
        reader, writer = await asyncio.open_connection("127.0.0.1", port, ssl=context)
        assert writer.get_extra_info("ssl_object").negotiated["protocol"] == "kemtls"
        writer.write(REQUEST)
        response = await reader.read()
        writer.close()
        await writer.wait_closed()
        return body_of(response)

    return asyncio.run(get())


def by_urllib(context: ssl.SSLContext, port: int) -> bytes:
    with urllib.request.urlopen(url(port), context=context, timeout=TIMEOUT) as response:
        return bytes(response.read())


def by_requests(context: ssl.SSLContext, port: int) -> bytes:
    with requests.Session() as session:
        session.mount("https://", Adapter(context))
        assert session.get(url(port), timeout=TIMEOUT).ok
        return session.get(url(port), timeout=TIMEOUT).content


def by_httpx(context: ssl.SSLContext, port: int) -> bytes:
    return httpx.get(url(port), verify=context, timeout=TIMEOUT).content


def by_async_httpx(context: ssl.SSLContext, port: int) -> bytes:
    async def get() -> bytes:
        async with httpx.AsyncClient(verify=context, timeout=TIMEOUT) as session:
            return (await session.get(url(port))).content

    return asyncio.run(get())


def by_aiohttp(context: ssl.SSLContext, port: int) -> bytes:
    async def get() -> bytes:
        async with aiohttp.ClientSession() as session, session.get(url(port), ssl=context) as page:
            return await page.read()

    return asyncio.run(get())


CLIENTS = [by_socket, by_asyncio, by_urllib, by_requests, by_httpx, by_async_httpx, by_aiohttp]

# These libraries leave some transports to the garbage collector when their loop ends.
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")


@pytest.mark.parametrize("get", CLIENTS)
def test_a_client_gets_the_page(get: Client, port: int) -> None:
    assert get(kemtls.client_context(ca="ca/root.pem", require=REQUIRED), port) == BODY


@pytest.mark.parametrize("get", CLIENTS)
def test_a_client_refuses_an_untrusted_server(get: Client, port: int) -> None:
    with pytest.raises((OSError, httpx.ConnectError), match="CERTIFICATE_VERIFY_FAILED"):
        get(kemtls.client_context(ca="other/root.pem"), port)


def test_the_command_gets_the_page_and_reports_the_same(port: int, tmp_path: Path) -> None:
    report = tmp_path / "report.json"
    line = f"connect 127.0.0.1:{port} --ca ca/root.pem --report {report}"
    pipe = subprocess.PIPE
    with subprocess.Popen(arguments(line), bufsize=0, stdin=pipe, stdout=pipe) as process:
        assert process.stdin
        assert process.stdout
        # asyncio ends both directions at a close_notify, so the input is closed last.
        process.stdin.write(REQUEST)
        response = b""
        while body_of(response) != BODY and (more := process.stdout.read(len(BODY))):
            response += more
        process.communicate(timeout=TIMEOUT)
        assert body_of(response) == BODY
    context = kemtls.client_context(ca="ca/root.pem")
    plain = socket.create_connection(("127.0.0.1", port), TIMEOUT)
    with context.wrap_socket(plain, server_hostname="127.0.0.1") as sock:
        ours = dict(sock.negotiated or {})
        sock.sendall(REQUEST)
        read_to_end(sock)
    for name, value in json.loads(report.read_text()).items():
        assert name.startswith(("ms_", "handshake_")) or ours[name] == value
        assert name in ours


def test_requests_adds_no_roots_to_a_pin(port: int) -> None:
    assert by_requests(kemtls.client_context(server_key="server.pem"), port) == BODY


def test_requests_cannot_turn_verification_off(port: int) -> None:
    with requests.Session() as session, pytest.raises(ValueError, match="verification"):  # noqa: PT012
        session.mount("https://", Adapter(kemtls.client_context(ca="other/root.pem")))
        session.get(url(port), verify=False, timeout=TIMEOUT)


def test_requests_adds_no_roots_from_the_environment(
    port: int, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", "ca/root.pem")
    assert by_requests(kemtls.client_context(ca="ca/root.pem"), port) == BODY
    with pytest.raises(requests.exceptions.SSLError):
        by_requests(kemtls.client_context(ca="other/root.pem"), port)
