"""What a context's arguments bring about, and the errors of a handshake."""

import ssl
import typing
from pathlib import Path
from typing import Any

import pytest

import kemtls
from kit import Pair, command


def mutual_server(**options: Any) -> kemtls.SSLContext:
    return kemtls.server_context(
        cert="server.pem", key="server.key", client_ca="ca/root.pem", **options
    )


def client_as(name: str, **options: Any) -> kemtls.SSLContext:
    return kemtls.client_context(ca="ca/root.pem", cert=f"{name}.pem", key=f"{name}.key", **options)


def test_the_default_is_hybrid_kemtls_and_then_resumption(
    client: kemtls.SSLContext, server: kemtls.SSLContext
) -> None:
    first, second = Pair(client, server), Pair(client, server)
    assert isinstance(first.client, ssl.SSLObject)
    assert (first.agreed["protocol"], first.agreed["group"]) == ("kemtls", "X25519MLKEM768")
    assert first.agreed["pq_authentication"] is True
    assert first.client.version() == "TLSv1.3"
    assert first.client.cipher() == ("TLS_AES_128_GCM_SHA256", "TLSv1.3", 128)
    assert (first.client.session_reused, second.client.session_reused) == (False, True)
    assert second.client.getpeercert() == first.client.getpeercert()


def test_negotiated_has_the_fields_and_types_that_it_declares(
    client: kemtls.SSLContext, server: kemtls.SSLContext
) -> None:
    declared, agreed = typing.get_type_hints(kemtls.Negotiated), Pair(client, server).agreed
    assert list(agreed) == list(declared)
    assert all(isinstance(value, declared[name]) for name, value in agreed.items())


def test_a_cache_in_a_folder_gives_another_context_pdk(
    server: kemtls.SSLContext, tmp_path: Path
) -> None:
    for protocol in ["kemtls", "kemtls-pdk"]:
        client = kemtls.client_context(ca=Path("ca/root.pem"), cache=tmp_path)
        assert Pair(client, server).agreed["protocol"] == protocol


def test_settings_that_are_repeated_keep_the_cache(server: kemtls.SSLContext) -> None:
    client = client_as("app", cache=True, alpn="http/1.1")
    for protocol in ["kemtls", "kemtls-pdk"]:
        client.set_alpn_protocols(["http/1.1"])
        client.load_verify_locations("ca/root.pem")
        client.load_cert_chain("app.pem", "app.key")
        client.verify_mode = ssl.CERT_REQUIRED
        assert Pair(client, server).agreed["protocol"] == protocol


def test_a_pinned_key_gives_pdk_and_no_certificate(server: kemtls.SSLContext) -> None:
    pair = Pair(kemtls.client_context(server_key="server.pem"), server)
    assert pair.agreed["protocol"] == "kemtls-pdk"
    assert (pair.client.getpeercert(), pair.client.getpeercert(True)) == ({}, None)


def test_a_server_sees_its_clients_certificate_on_every_connection() -> None:
    client, server = client_as("app"), mutual_server()
    for _ in range(2):
        certificate = Pair(client, server).server.getpeercert()
        assert certificate["subject"] == ((("commonName", "app"),),)
        assert certificate["subjectAltName"] == (("DNS", "app"),)


def test_a_certificate_is_described_as_openssl_describes_it(
    openssl_client: ssl.SSLContext, openssl_server: ssl.SSLContext
) -> None:
    ours = Pair(kemtls.client_context(ca="old/root.pem"), openssl_server).client
    theirs = Pair(openssl_client, openssl_server).client
    assert ours.getpeercert() == theirs.getpeercert()
    assert ours.getpeercert(True) == theirs.getpeercert(True)


def test_one_server_serves_openssl_and_kemtls(
    client: kemtls.SSLContext, server: kemtls.SSLContext, openssl_client: ssl.SSLContext
) -> None:
    server.load_cert_chain("ecdsa.pem", "ecdsa.key")
    assert Pair(client, server).agreed["protocol"] == "kemtls"
    agreed = Pair(openssl_client, server).server.negotiated
    assert agreed is not None
    assert agreed["protocol"] == "tls13"


def test_the_servers_order_of_protocols_decides() -> None:
    pair = Pair(client_as("app", alpn=["http/1.1", "h2"]), mutual_server(alpn="h2, http/1.1"))
    assert pair.client.selected_alpn_protocol() == pair.server.selected_alpn_protocol() == "h2"


def test_the_exporters_channel_binding_differs_between_connections(
    client: kemtls.SSLContext, server: kemtls.SSLContext
) -> None:
    first, second = Pair(client, server), Pair(client, server)
    binding = first.client.get_channel_binding("tls-exporter")
    assert binding == first.server.get_channel_binding("tls-exporter")
    assert binding != second.client.get_channel_binding("tls-exporter")


@pytest.mark.parametrize(
    ("options", "certificate", "name", "cause", "code"),
    [
        ({"ca": "ca/root.pem"}, "server", "example.com", "wrong_name", 62),
        ({"ca": "other/root.pem"}, "server", "localhost", "untrusted", 20),
        ({"ca": "ca/root.pem", "crl": "ca.crl"}, "revoked", "localhost", "revoked", 23),
        ({"server_key": "revoked.pem"}, "server", "localhost", "not_pinned", 28),
    ],
)
def test_a_refused_certificate_raises_the_ssl_modules_error(
    options: dict[str, Any], certificate: str, name: str, cause: str, code: int
) -> None:
    server = kemtls.server_context(cert=f"{certificate}.pem", key=f"{certificate}.key")
    with pytest.raises(ssl.SSLCertVerificationError) as raised:
        Pair(kemtls.client_context(**options), server, name)
    error = raised.value
    assert (error.reason, error.verify_code) == ("CERTIFICATE_VERIFY_FAILED", code)
    assert vars(error)["cause"] == cause


def test_without_ca_the_systems_roots_are_trusted(
    server: kemtls.SSLContext, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("SSL_CERT_FILE", "ca/root.pem")
    context = kemtls.client_context()
    Pair(context, server)
    context.load_verify_locations("other/root.pem")
    with pytest.raises(ssl.SSLCertVerificationError):
        Pair(context, server)
    context.load_default_certs()
    Pair(context, server)


@pytest.mark.parametrize(
    ("name", "cause"),
    [(None, "certificate_required"), ("stranger", "untrusted"), ("revoked", "revoked")],
)
def test_a_server_refuses_clients(client: kemtls.SSLContext, name: str | None, cause: str) -> None:
    with pytest.raises(ssl.SSLError) as raised:
        Pair(client_as(name) if name else client, mutual_server(crl="ca.crl"))
    assert vars(raised.value)["cause"] == cause


def test_new_crls_hold_for_later_connections() -> None:
    client, server = client_as("revoked"), mutual_server(crl="empty.crl")
    Pair(client, server)
    server.load_crls("ca.crl")
    with pytest.raises(ssl.SSLCertVerificationError, match="revoked"):
        Pair(client, server)


def test_a_requirement_refuses_a_signing_server(client: kemtls.SSLContext) -> None:
    server = kemtls.server_context(cert="signing.pem", key="signing.key")
    assert Pair(client, server).agreed["protocol"] == "tls13"
    with pytest.raises(ssl.SSLError):
        Pair(kemtls.client_context(ca="ca/root.pem", require="kemtls"), server)


def test_a_downgrade_is_refused_even_after_a_setting_has_changed(
    server: kemtls.SSLContext, openssl_server: ssl.SSLContext
) -> None:
    client = kemtls.client_context(ca=["ca/root.pem", "old/root.pem"])
    Pair(client, server)
    client.set_alpn_protocols(["h2"])
    with pytest.raises(ssl.SSLError, match="DOWNGRADE"):
        Pair(client, openssl_server)


def test_a_limit_names_its_option(server: kemtls.SSLContext) -> None:
    with pytest.raises(ssl.SSLError, match="max_certificate_size"):
        Pair(kemtls.client_context(ca="ca/root.pem", max_certificate_size=1000), server)


def test_a_failure_is_final(server: kemtls.SSLContext) -> None:
    incoming = ssl.MemoryBIO()
    incoming.write(b"GET / HTTP/1.1\r\n\r\n")
    end = server.wrap_bio(incoming, ssl.MemoryBIO(), True)
    for method in ["do_handshake", "read", "unwrap"]:
        with pytest.raises(ssl.SSLError, match="NOT_TLS"):
            getattr(end, method)()


def test_an_encrypted_key_takes_a_passphrase_or_a_function(tmp_path: Path) -> None:
    (tmp_path / "secret").write_text("sesame\n")
    key, cert = tmp_path / "locked.key", tmp_path / "locked.pem"
    command(f"key new --passphrase-file {tmp_path}/secret --out {key}")
    with pytest.raises(ssl.SSLError, match="no passphrase"):
        kemtls.server_context(cert="server.pem", key=key)
    with pytest.raises(ssl.SSLError, match="passphrase is wrong"):
        kemtls.server_context(cert="server.pem", key=key, passphrase=b"other")
    with pytest.raises(ZeroDivisionError):
        kemtls.server_context(cert="server.pem", key=key, passphrase=lambda: str(1 / 0))
    with pytest.raises(ssl.SSLError, match="does not belong"):
        kemtls.server_context(cert="server.pem", key=key, passphrase=lambda: "sesame")
    with pytest.raises(FileNotFoundError, match=r"locked\.pem"):
        kemtls.server_context(cert=cert, key=key)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"ca": "server.key"}, "server.key"),
        ({"ca": []}, "empty"),
        ({"ca": "ca/root.pem", "require": "everything"}, "pq-kex"),
        ({"ca": "ca/root.pem", "key": "app.key"}, "cert"),
        ({"server_key": "server.pem", "crl": "ca.crl"}, "crl"),
    ],
)
def test_wrong_arguments_are_named(options: dict[str, Any], words: str) -> None:
    with pytest.raises((ssl.SSLError, TypeError, ValueError), match=words):
        kemtls.client_context(**options)
