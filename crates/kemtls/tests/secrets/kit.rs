//! Handshakes of each flow, under a hash that notes every secret of the key schedule.

use std::{cell::RefCell, sync::LazyLock};

use kemtls::{
    ALGORITHMS, Builder, ClientConfig, Connection, Protocol, ServerConfig, ServerName,
    algorithms::{CipherSuite, Digest, Hash, HashState, HmacKey},
    pki::{Ca, Identity, Request, Usage},
};

use crate::heap::unwatched;

pub(crate) const HOST: &str = "server.test";
pub(crate) const KEM: &str = "MLKEM768-X25519";

pub(crate) static CA: LazyLock<Ca> = LazyLock::new(|| {
    let signature = ALGORITHMS.signature("Ed25519").unwrap();
    Ca::new(signature, signature).unwrap()
});

pub(crate) fn identity(algorithm: &str) -> Identity {
    let request = Request::new(&[HOST], ALGORITHMS.key_algorithm(algorithm).unwrap());
    CA.issue(&request.usage(Usage::Both)).unwrap()
}

/// A secret, and what to call it if it is found.
pub(crate) type Named = (String, Vec<u8>);

thread_local! {
    static NOTED: RefCell<Vec<Named>> = const { RefCell::new(Vec::new()) };
}

pub(crate) fn note(name: &str, secret: &[u8]) {
    unwatched(|| NOTED.with_borrow_mut(|noted| noted.push((name.into(), secret.into()))));
}

pub(crate) fn take_noted() -> Vec<Named> {
    NOTED.take()
}

/// Runs each flow, with client keys and without, and shows both ends at each step.
pub(crate) fn each_flow(mut look: impl FnMut(&Connection)) {
    use Protocol::{Kemtls, KemtlsPdk, Tls13};
    for (algorithm, cache, flows) in [
        (KEM, false, [(Kemtls, false), (Tls13, true)]),
        (KEM, true, [(Kemtls, false), (KemtlsPdk, false)]),
        ("Ed25519", false, [(Tls13, false), (Tls13, true)]),
    ] {
        for mutual in [false, true] {
            let mut client = noting(ClientConfig::builder()).trust(CA.trust_store());
            let mut server = noting(ServerConfig::builder()).identity(identity(algorithm));
            if cache {
                client = client.cache_in_memory();
            }
            if mutual {
                client = client.identity(identity(algorithm));
                server = server.require_client_auth(CA.trust_store());
            }
            let (client, server) = (client.build().unwrap(), server.build().unwrap());
            for flow in flows {
                assert_eq!(converse(&client, &server, &mut look), flow);
            }
        }
    }
}

/// Gives the protocol, and whether the session was resumed.
fn converse(
    client: &ClientConfig,
    server: &ServerConfig,
    look: &mut impl FnMut(&Connection),
) -> (Protocol, bool) {
    let client = Connection::client(client, &ServerName::parse(HOST).unwrap()).unwrap();
    // Boxed and then moved, as in a task.
    let mut ends = Box::new([client, Connection::server(server)]);
    for turn in 0..10 {
        let [from, to] = ends.get_disjoint_mut([turn % 2, 1 - turn % 2]).unwrap();
        if from.is_established() {
            from.update_keys().unwrap();
            // A server's tickets leave with this.
            from.write(b"!").unwrap();
        }
        to.receive(from.outgoing()).unwrap();
        while to.read(&mut [0]).unwrap() > 0 {}
        from.sent(usize::MAX);
        look(to);
    }
    let [client, server] = *ends;
    assert!(client.is_established() && server.is_established());
    client.negotiated().map(|agreed| (agreed.protocol, agreed.resumed)).unwrap()
}

fn noting<Config>(builder: Builder<Config>) -> Builder<Config> {
    static SUITE: LazyLock<CipherSuite> = LazyLock::new(|| {
        let usual = ALGORITHMS.cipher_suites[0];
        CipherSuite::new(usual.name, usual.code, &Noting, usual.aead, usual.record_limit)
    });
    let mut table = ALGORITHMS.clone();
    (table.cipher_suites, table.sha256) = (vec![&*SUITE].into(), &Noting);
    builder.algorithms(table)
}

/// SHA-256, which notes each HMAC key, and each output of HKDF-Expand.
struct Noting;

impl Hash for Noting {
    fn name(&self) -> &'static str {
        ALGORITHMS.sha256.name()
    }

    fn output_len(&self) -> usize {
        32
    }

    fn hash(&self, parts: &[&[u8]]) -> Digest {
        ALGORITHMS.sha256.hash(parts)
    }

    fn start(&self) -> Box<dyn HashState> {
        ALGORITHMS.sha256.start()
    }

    fn hmac_key(&self, key: &[u8]) -> Box<dyn HmacKey> {
        if !key.is_empty() {
            note("an HMAC key", key);
        }
        Box::new(NotingKey(ALGORITHMS.sha256.hmac_key(key)))
    }
}

struct NotingKey(Box<dyn HmacKey>);

impl HmacKey for NotingKey {
    fn sign(&self, parts: &[&[u8]]) -> Digest {
        let output = self.0.sign(parts);
        // HKDF-Expand ends its input with a counter. An IV is not secret.
        if parts.last() == Some(&&[1][..]) && !parts.contains(&&b"iv"[..]) {
            let texts = parts.iter().filter_map(|part| str::from_utf8(part).ok());
            let label = texts.rev().find(|text| text.len() > 2).unwrap_or_default();
            note(label, &output);
        }
        output
    }
}
