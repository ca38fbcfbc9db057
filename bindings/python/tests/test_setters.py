"""Each member that a context inherits takes effect or raises."""

import shutil
import ssl
from pathlib import Path

import pytest

import kemtls
from kit import Pair


def test_no_member_reaches_openssl() -> None:
    public = {name for name in dir(ssl.SSLContext) if not name.startswith("_")}
    assert public - {*vars(kemtls.SSLContext)} == {"protocol"}


def test_the_openssl_context_beneath_cannot_connect(openssl_server: ssl.SSLContext) -> None:
    context = kemtls.client_context(ca="old/root.pem")
    wrap = vars(ssl.SSLContext.__mro__[1])["_wrap_bio"]
    with pytest.raises(ssl.SSLError, match="NO_PROTOCOLS_AVAILABLE"):
        wrap(context, ssl.MemoryBIO(), ssl.MemoryBIO(), False, "localhost").do_handshake()
    Pair(context, openssl_server)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("verify_mode", ssl.CERT_NONE),
        ("verify_mode", ssl.CERT_OPTIONAL),
        ("check_hostname", False),
        ("hostname_checks_common_name", True),
        ("maximum_version", ssl.TLSVersion.TLSv1_2),
        ("num_tickets", 5),
        ("options", ssl.OP_NO_TLSv1_3),
        ("post_handshake_auth", True),
        ("sni_callback", print),
        ("verify_flags", ssl.VERIFY_CRL_CHECK_LEAF),
        ("verify_flags", ssl.VERIFY_ALLOW_PROXY_CERTS),
    ],
)
def test_what_cannot_be_done_raises(client: kemtls.SSLContext, name: str, value: object) -> None:
    before = getattr(client, name)
    with pytest.raises(ValueError, match=r"kemtls|must be"):
        setattr(client, name, value)
    assert getattr(client, name) == before
    setattr(client, name, before)


def test_methods_that_mean_nothing_here_raise(server: kemtls.SSLContext) -> None:
    with pytest.raises(NotImplementedError, match="load_dh_params"):
        server.load_dh_params("server.pem")
    with pytest.raises(NotImplementedError, match="set_servername_callback"):
        server.set_servername_callback(None)


def test_a_context_keeps_to_its_role(client: kemtls.SSLContext, server: kemtls.SSLContext) -> None:
    buffers = ssl.MemoryBIO(), ssl.MemoryBIO()
    with pytest.raises(ValueError, match="server_hostname"):
        client.wrap_bio(*buffers)
    with pytest.raises(ValueError, match="client's context"):
        client.wrap_bio(*buffers, server_side=True)
    with pytest.raises(ValueError, match="server's context"):
        server.wrap_bio(*buffers, server_hostname="localhost")


def test_a_server_can_start_to_verify_but_not_stop(
    client: kemtls.SSLContext, server: kemtls.SSLContext
) -> None:
    server.verify_mode = ssl.CERT_OPTIONAL
    with pytest.raises(ValueError, match="no roots"):
        Pair(client, server)
    server.load_verify_locations(cadata=Path("ca/root.pem").read_text())
    assert Pair(client, server).server.getpeercert() is None
    server.verify_mode = ssl.CERT_REQUIRED
    with pytest.raises(ssl.SSLError, match="CERTIFICATE_REQUIRED"):
        Pair(client, server)
    client.load_cert_chain("app.pem", "app.key")
    assert Pair(client, server).agreed["client_auth"] == "MLKEM768-X25519"
    with pytest.raises(ValueError, match="cannot turn"):
        server.verify_mode = ssl.CERT_NONE


def test_roots_add_up_and_outlive_their_files(server: kemtls.SSLContext, tmp_path: Path) -> None:
    client = kemtls.client_context(ca="other/root.pem")
    copy = Path(shutil.copy("ca/root.pem", tmp_path / "0123abcd.0"))
    client.load_verify_locations(capath=tmp_path)
    copy.unlink()
    client.load_verify_locations("old/root.pem")
    Pair(client, server)


def test_a_library_cannot_add_roots_to_a_pin() -> None:
    with pytest.raises(ValueError, match="only server_key"):
        kemtls.client_context(server_key="server.pem").load_verify_locations("ca/root.pem")


def test_a_new_chain_replaces_that_of_the_same_algorithm(
    client: kemtls.SSLContext, server: kemtls.SSLContext
) -> None:
    server.load_cert_chain("revoked.pem", "revoked.key")
    assert Pair(client, server).client.getpeercert()["subjectAltName"] == (("DNS", "localhost"),)


def test_the_cipher_and_the_group_can_be_chosen(
    client: kemtls.SSLContext, server: kemtls.SSLContext
) -> None:
    server.set_ciphers("TLS_CHACHA20_POLY1305_SHA256")
    server.set_ecdh_curve("secp384r1")
    with pytest.raises(ssl.SSLError, match="unknown cipher suite"):
        server.set_ciphers("HIGH:!aNULL")
    agreed = Pair(client, server).agreed
    assert agreed["cipher_suite"] == "TLS_CHACHA20_POLY1305_SHA256"
    assert (agreed["pq_key_exchange"], agreed["hello_retry"]) == (False, True)


def test_tickets_can_be_turned_off(client: kemtls.SSLContext, server: kemtls.SSLContext) -> None:
    server.options |= ssl.OP_NO_TICKET
    assert server.num_tickets == 0
    assert [Pair(client, server).agreed["resumed"] for _ in range(2)] == [False, False]


def test_the_key_log_holds_the_secrets_that_openssl_has(
    openssl_server: ssl.SSLContext, tmp_path: Path
) -> None:
    client, ours, theirs = kemtls.client_context(ca="old/root.pem"), tmp_path / "a", tmp_path / "b"
    client.keylog_filename, openssl_server.keylog_filename = ours, str(theirs)
    Pair(client, openssl_server)
    lines = {*ours.read_text().splitlines()}
    assert len(lines) >= 4
    assert lines <= {*theirs.read_text().splitlines()}
