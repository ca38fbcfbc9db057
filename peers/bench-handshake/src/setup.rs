//! The contestants: X25519MLKEM768, AES-128-GCM, no tickets, and a leaf and an issuer each.

use std::sync::Arc;

use anyhow::Result;
use kemtls::{
    ALGORITHMS, Identity,
    pki::{Ca, Request},
};
use rustls::{
    client::UnbufferedClientConnection,
    crypto::{CryptoProvider, aws_lc_rs},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::UnbufferedServerConnection,
};

use crate::endpoint::{Endpoint, Unbuffered};

pub const GROUP: u16 = 0x11EC;
pub const CIPHER_SUITE: u16 = 0x1301;
const NAME: &str = "server.example";

type Factory = Box<dyn Fn() -> Result<Box<dyn Endpoint>>>;

/// A client and a server of one stack, and the protocol that they must arrive at.
pub struct Setup {
    pub protocol: &'static str,
    pub client: Factory,
    pub server: Factory,
}

pub fn ca(algorithm: &str) -> Result<Ca> {
    let algorithm = ALGORITHMS.signature(algorithm)?;
    Ok(Ca::new(algorithm, algorithm)?)
}

pub fn identity(ca: &Ca, algorithm: &str) -> Result<Identity> {
    Ok(ca.issue(&Request::new(&[NAME], ALGORITHMS.key_algorithm(algorithm)?))?)
}

/// Only for PDK does the client remember anything from one connection to the next.
pub fn kemtls(ca: &Ca, identity: &Identity, protocol: &'static str) -> Result<Setup> {
    fn common<C>(builder: kemtls::Builder<C>) -> kemtls::Builder<C> {
        builder
            .groups(["X25519MLKEM768"])
            .cipher_suites(["TLS_AES_128_GCM_SHA256"])
            .resumption(false)
    }
    let client = common(kemtls::ClientConfig::builder()).trust(ca.trust_store());
    let client =
        if protocol == "kemtls-pdk" { client.cache_in_memory() } else { client }.build()?;
    let server = common(kemtls::ServerConfig::builder()).identity(identity.clone()).build()?;
    let name = kemtls::ServerName::parse(NAME)?;
    Ok(Setup {
        protocol,
        client: Box::new(move || Ok(Box::new(kemtls::Connection::client(&client, &name)?))),
        server: Box::new(move || Ok(Box::new(kemtls::Connection::server(&server)))),
    })
}

/// rustls through its usual interface, and through its unbuffered one.
pub fn rustls(ca: &Ca, identity: &Identity) -> Result<[Setup; 2]> {
    let provider = Arc::new(CryptoProvider {
        cipher_suites: vec![aws_lc_rs::cipher_suite::TLS13_AES_128_GCM_SHA256],
        kx_groups: vec![aws_lc_rs::kx_group::X25519MLKEM768],
        ..aws_lc_rs::default_provider()
    });
    let der = |certificate: &[u8]| CertificateDer::from(certificate.to_vec());
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(ca.root().certificates().map(der));
    let mut client = rustls::ClientConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .with_root_certificates(roots)
        .with_no_client_auth();
    client.resumption = rustls::client::Resumption::disabled();
    let key = PrivateKeyDer::from_pem_slice(&identity.key().to_pem())?;
    let mut server = rustls::ServerConfig::builder_with_provider(provider)
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .with_no_client_auth()
        .with_single_cert(identity.chain().certificates().map(der).collect(), key)?;
    server.send_tls13_tickets = 0;
    server.session_storage = Arc::new(rustls::server::NoServerSessionStorage {});

    let (client, server) = (Arc::new(client), Arc::new(server));
    let (other_client, other_server) = (client.clone(), server.clone());
    let usual = Setup {
        protocol: "tls13",
        client: Box::new(move || {
            let connection = rustls::ClientConnection::new(client.clone(), NAME.try_into()?)?;
            Ok(Box::new(rustls::Connection::from(connection)))
        }),
        server: Box::new(move || {
            Ok(Box::new(rustls::Connection::from(rustls::ServerConnection::new(server.clone())?)))
        }),
    };
    let unbuffered = Setup {
        protocol: "tls13",
        client: Box::new(move || {
            let connection =
                UnbufferedClientConnection::new(other_client.clone(), NAME.try_into()?)?;
            Ok(Box::new(Unbuffered::new(connection)))
        }),
        server: Box::new(move || {
            Ok(Box::new(Unbuffered::new(UnbufferedServerConnection::new(other_server.clone())?)))
        }),
    };
    Ok([usual, unbuffered])
}
