//! Our CA's validation of tls-alpn-01, against certificates that the test encodes itself.

use std::{
    io::Read,
    net::TcpListener,
    thread::{self, JoinHandle},
};

use aws_lc_rs::digest::{SHA256, digest};
use kemtls::{Identity, Negotiated, ServerConfig, blocking::Stream};
use kemtls_der::{self as asn1, Reader, encode, sequence};
use kemtls_pki::Chain;
use serde_json::Value;

use crate::kit::{
    OPEN, World,
    dns::Record,
    user::{User, is_problem},
};

const PROTOCOL: &[&str] = &["acme-tls/1"];

fn extension(oid: &str, flag: &[u8], value: &[u8]) -> Vec<u8> {
    sequence(&[&asn1::encode_oid(oid).unwrap(), flag, &encode(asn1::OCTET_STRING, &[value])])
}

/// Each name is the number of its kind, and its bytes.
fn alt_names(names: &[(u8, &[u8])]) -> Vec<u8> {
    let names = names.iter().flat_map(|(kind, name)| encode(asn1::primitive(*kind), &[name]));
    extension("2.5.29.17", &[], &sequence(&[&names.collect::<Vec<_>>()]))
}

fn identifier(flag: &[u8], authorization: &str) -> Vec<u8> {
    let value = encode(asn1::OCTET_STRING, &[digest(&SHA256, authorization.as_bytes()).as_ref()]);
    extension("1.3.6.1.5.5.7.1.31", flag, &value)
}

/// Serves one handshake with site.pem under other extensions. Nobody checks its signature.
fn site(world: &World, extensions: &[u8], alpn: &[&str]) -> JoinHandle<Option<Negotiated>> {
    let identity = world.identity("site");
    let mut parts = Reader::new(asn1::only(asn1::SEQUENCE, identity.chain().leaf()).unwrap());
    let fields = Reader::new(parts.next().unwrap().content).take(7);
    let fields: Vec<_> = fields.flat_map(|field| field.encoded.to_vec()).collect();
    let body = sequence(&[&fields, &encode(asn1::constructed(3), &[&sequence(&[extensions])])]);
    let chain = Chain::from_der(&[&sequence(&[&body, parts.rest()])]);
    let identity = Identity::new(chain, identity.key().clone()).unwrap();
    let config = ServerConfig::builder().identity(identity).alpn(alpn).build().unwrap();
    let listener = TcpListener::bind(world.address(20)).unwrap();
    thread::spawn(move || {
        let mut stream = Stream::accept(&config, listener.accept().unwrap().0).ok()?;
        assert_eq!(stream.read(&mut [0]).unwrap_or(0), 0);
        Some(stream.negotiated().clone())
    })
}

/// The challenge as it ends, and what the CA's handshake agreed.
fn validate(
    world: &World,
    user: &User,
    name: &str,
    alpn: &[&str],
    extensions: impl FnOnce(&str) -> Vec<u8>,
) -> (Value, Option<Negotiated>) {
    let order = user.order(&[name]);
    let [url, _, expected] = user.challenge(&order.object["authorizations"][0], "tls-alpn-01");
    let site = site(world, &extensions(&expected), alpn);
    (user.respond(&url), site.join().unwrap())
}

#[test]
fn only_the_right_certificate_under_the_right_protocol_is_valid() {
    let world = World::new();
    world.ok("ca issue ca --name secret.test --alg ECDSA-P256 --out site");
    world.dns.add("a.test", Record::Address(20));
    let server = world.serve(&format!("{OPEN} 127.0.0.20 --allow 127.0.0.20"));
    let (user, critical) = (server.api.user(), asn1::TRUE);
    let (ours, address) = ((2, &b"A.test"[..]), (7, &[127, 0, 0, 20][..]));
    let with = |names: &[(u8, &[u8])], right: &str| {
        [alt_names(names), identifier(critical, right)].concat()
    };

    for (name, listed, asked) in
        [("a.test", ours, "a.test"), ("127.0.0.20", address, "20.0.0.127.in-addr.arpa")]
    {
        let (challenge, agreed) = validate(&world, &user, name, PROTOCOL, |it| with(&[listed], it));
        assert_eq!(challenge["status"], "valid", "{challenge}");
        assert_eq!(agreed.unwrap().server_name.unwrap(), asked);
    }

    type Extensions<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let faults: [(Extensions<'_>, _); 8] = [
        (&|_| with(&[ours], "another"), "another key authorization"),
        (&|it| with(&[(2, b"secret.test")], it), "this name alone"),
        (&|it| with(&[ours, (2, b"secret.test")], it), "this name alone"),
        (&|it| with(&[ours, address], it), "this name alone"),
        (&|it| with(&[(6, b"a.test")], it), "this name alone"),
        (&|_| alt_names(&[ours]), "exactly one"),
        (&|it| [with(&[ours], it), identifier(critical, it)].concat(), "exactly one"),
        (&|it| [alt_names(&[ours]), identifier(&[], it)].concat(), "critical"),
    ];
    for (extensions, words) in faults {
        let (challenge, _) = validate(&world, &user, "a.test", PROTOCOL, extensions);
        is_problem(&challenge["error"], "incorrectResponse", words);
        assert!(!challenge.to_string().contains("secret"));
    }
    let under = |alpn| validate(&world, &user, "a.test", alpn, |it| with(&[ours], it)).0;
    is_problem(&under(&[])["error"], "incorrectResponse", "did not choose the protocol");
    is_problem(&under(&["h2"])["error"], "tls", "TLS 1.3");
}

#[test]
fn it_dials_only_permitted_addresses_and_proves_no_wildcard() {
    let world = World::new();
    let server = world.serve(OPEN);
    let (user, forbidden) = (server.api.user(), TcpListener::bind(world.address(4)).unwrap());
    world.dns.add("a.test", Record::Address(4));
    let [url, ..] =
        user.challenge(&user.order(&["a.test"]).object["authorizations"][0], "tls-alpn-01");
    is_problem(&user.respond(&url)["error"], "connection", "--allow-network");
    forbidden.set_nonblocking(true).unwrap();
    assert!(forbidden.accept().is_err());

    let [url, ..] =
        user.challenge(&user.order(&["*.a.test"]).object["authorizations"][0], "dns-01");
    let by_tls = url.replace("dns-01", "tls-alpn-01");
    user.post(&by_tls, serde_json::json!({})).problem(404, "malformed", "challenge");
}
