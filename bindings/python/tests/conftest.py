"""The certificates that all tests share. KEMTLS_BIN names the `kemtls` command."""

import contextlib
import ssl
from collections.abc import Iterator

import pytest

import kemtls
from kit import command


@pytest.fixture(scope="session", autouse=True)
def certificates(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    """Makes them in a folder, in which the tests then run."""
    with contextlib.chdir(tmp_path_factory.mktemp("certificates")):
        for line in [
            "ca init ca",
            "ca init other",
            "ca init old --alg ECDSA-P256",
            "ca issue ca --name localhost 127.0.0.1 --out server",
            "ca issue ca --name localhost --alg ML-DSA-44 --out signing",
            "ca issue ca --name app --usage client --out app",
            "ca issue ca --name localhost --usage both --out revoked",
            "ca issue other --name app --usage client --out stranger",
            "ca issue old --name localhost 127.0.0.1 --alg ECDSA-P256 --out ecdsa",
            "ca crl ca --out empty.crl",
            "ca revoke ca revoked.pem",
            "ca crl ca --out ca.crl",
        ]:
            command(line)
        yield


@pytest.fixture
def client() -> kemtls.SSLContext:
    return kemtls.client_context(ca="ca/root.pem")


@pytest.fixture
def server() -> kemtls.SSLContext:
    return kemtls.server_context(cert="server.pem", key="server.key")


@pytest.fixture
def openssl_client() -> ssl.SSLContext:
    return ssl.create_default_context(cafile="old/root.pem")


@pytest.fixture
def openssl_server() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("ecdsa.pem", "ecdsa.key")
    return context
