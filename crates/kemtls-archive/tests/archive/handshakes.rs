//! The archived rows in whole handshakes of the engine.

use kemtls::{
    ClientConfig, Connection, Identity, Negotiated, Protocol, ServerConfig, ServerName,
    pki::{Ca, Request, Usage},
};
use kemtls_archive::contains;
use kemtls_traits::KeyAlgorithm;

use crate::TABLE;

fn new_ca(signature: &str) -> Ca {
    let signature = TABLE.signature(signature).unwrap();
    Ca::new_with(signature, signature, &TABLE).unwrap()
}

fn issue(ca: &Ca, algorithm: KeyAlgorithm) -> Identity {
    ca.issue(&Request::new(&["lab.test"], algorithm).usage(Usage::Both)).unwrap()
}

/// Two mutual handshakes, the second with what the first left in the client's cache.
fn connect_twice(ca: &Ca, identity: &Identity, group: &str) -> [Negotiated; 2] {
    let client =
        ClientConfig::builder().algorithms(TABLE.clone()).groups([group]).resumption(false);
    let client = client.trust(ca.trust_store()).identity(identity.clone()).cache_in_memory();
    let server = ServerConfig::builder().algorithms(TABLE.clone()).groups([group]);
    let server = server.identity(identity.clone()).require_client_auth(ca.trust_store());
    let (client, server) = (client.build().unwrap(), server.build().unwrap());
    [(); 2].map(|()| {
        let name = ServerName::parse("lab.test").unwrap();
        let mut ends = [Connection::client(&client, &name).unwrap(), Connection::server(&server)];
        for _ in 0..6 {
            let [from, to] = &mut ends;
            to.receive(from.outgoing()).unwrap();
            from.sent(from.outgoing().len());
            ends.reverse();
        }
        assert!(ends.iter().all(Connection::is_established), "{group}");
        ends[1].negotiated().unwrap().clone()
    })
}

#[test]
fn every_kem_is_a_group_and_a_certificate_key_in_kemtls_and_pdk() {
    let ca = new_ca("P256-Dilithium2");
    for row in TABLE.kems.iter().filter(|row| contains(&row.info)) {
        let key = KeyAlgorithm::Kem(row);
        let agreed = connect_twice(&ca, &issue(&ca, key), row.info.name);
        assert_eq!(
            agreed.each_ref().map(|agreed| agreed.protocol),
            [Protocol::Kemtls, Protocol::KemtlsPdk]
        );
        for Negotiated { group, server_auth, client_auth, .. } in agreed {
            assert_eq!((group.info.name, server_auth.algorithm), (row.info.name, key));
            assert_eq!(client_auth, Some(server_auth));
        }
    }
}

#[test]
fn each_family_of_signatures_signs_chains_and_handshakes() {
    for (name, group) in [
        ("P521-Dilithium5", "X25519Kyber768Draft00"),
        ("Falcon-512", "P256Kyber768Draft00"),
        ("P256-SPHINCS+-SHA2-128f", "X25519"),
    ] {
        let (ca, key) = (new_ca(name), TABLE.key_algorithm(name).unwrap());
        let [first, second] = connect_twice(&ca, &issue(&ca, key), group);
        assert_eq!((first.protocol, first.server_auth.algorithm), (Protocol::Tls13, key));
        assert!(first.pq_authentication() && second.cached_certificate);
    }
}
