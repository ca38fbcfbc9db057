//! What the error of a failed negotiation tells.

use kemtls::{
    Builder, ClientConfig, Connection, Error, OtherProtocol, ProtocolError, ServerConfig,
};

use crate::kit::*;

/// The client's error and the server's.
fn errors(client: Builder<ClientConfig>, server: Builder<ServerConfig>) -> [String; 2] {
    let mut client =
        Connection::client(&client.build().unwrap(), &"a.test".parse().unwrap()).unwrap();
    let mut server = Connection::server(&server.build().unwrap());
    let refusal = server.receive(client.outgoing()).unwrap_err().to_string();
    assert_eq!(server.receive(&[]).unwrap_err().to_string(), refusal);
    [client.receive(server.outgoing()).unwrap_err().to_string(), refusal]
}

#[test]
fn a_server_lists_what_both_sides_have_and_a_client_what_it_offered() {
    let [aes_128, aes_256] = ["TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384"];
    let cases = [
        (
            errors(client().groups(["P-256", "X25519"]), server(&KEM).groups(["MLKEM768"])),
            "we offered the groups P-256, X25519; the cipher".into(),
            "it offered P-256, X25519; we have MLKEM768".into(),
        ),
        (
            errors(client().cipher_suites([aes_128]), server(&KEM).cipher_suites([aes_256])),
            format!("the cipher suites {aes_128}; the keys"),
            format!("it offered {aes_128}; we have {aes_256}"),
        ),
        (
            errors(client().server_key_algorithms(["ML-KEM-512"]), server(&ECDSA)),
            "the keys ML-KEM-512".into(),
            "it offered ML-KEM-512; we have ECDSA-P256".into(),
        ),
        (
            errors(client().alpn(["h\n2"]), server(&KEM).alpn(["imap"])),
            r#"we offered the protocols "h\n2""#.into(),
            r#"it offered "h\n2"; we have "imap""#.into(),
        ),
    ];
    for ([client, server], of_client, of_server) in cases {
        assert_says(client, &of_client);
        assert_says(server, &of_server);
    }
}

#[test]
fn a_default_offer_is_listed_to_its_end() {
    let [refusal, _] = errors(client().groups(["P-256"]), server(&KEM).groups(["P-384"]));
    let keys = refusal.split_once("the keys ").unwrap().1.split(", ");
    assert!(keys.eq(kemtls::ALGORITHMS.key_algorithms().map(|row| row.info().name)), "{refusal}");
}

#[test]
fn a_clients_long_list_is_cut() {
    let names = (0..200).map(|number| format!("{number:\u{1}<200}"));
    let [_, refusal] = errors(client().alpn(names), server(&KEM).alpn(["h2"]));
    assert!(refusal.len() < 9000 && refusal.ends_with(r#"we have "h2""#), "{refusal}");
}

#[test]
fn a_peer_that_is_not_tls_is_told_by_its_first_bytes() {
    use OtherProtocol::*;
    let config = server(&KEM).build().unwrap();
    for (first, expected) in [
        (&b"GET / HTTP/1.1\r\n"[..], Some(Http)),
        (b"HTTP/1.1 400 Bad Request", Some(Http)),
        (b"CONNECT a.test:443", Some(HttpConnect)),
        (b"SSH-2.0-OpenSSH_9.2", Some(Ssh)),
        (b"PROXY TCP4", Some(ProxyHeader)),
        (b"\r\n\r\n\0\r\nQUIT\n", Some(ProxyHeader)),
        (b"220 mail ESMTP", Some(SmtpOrFtp)),
        (b"\0\0\0\x08\x04\xd2\x16\x2f", Some(Postgres)),
        (b"\0\0\0\x50\0\x03\0\0user", Some(Postgres)),
        (b"\x4a\0\0\0\x0a8.0.36", Some(Mysql)),
        (b"*1\r\n$4\r\nPING", Some(Redis)),
        (b"\x80\x2e\x01\x03\x01", Some(Ssl2)),
        (b"hello\n", Some(Text)),
        (b"\xff\xfe\xfd\xfc\xfb", None),
    ] {
        let mut server = Connection::server(&config);
        // The error is final, so a second call gives it too.
        for bytes in [first, &[]] {
            let found = match server.receive(bytes).unwrap_err() {
                Error::NotTls(other) => Some(other),
                Error::Protocol(ProtocolError::NotTls) => None,
                other => panic!("{other}"),
            };
            assert_eq!(found, expected, "{}", first.escape_ascii());
        }
    }
}
