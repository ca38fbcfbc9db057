//! The contestants. All use AES-128-GCM, and a leaf and an issuer each.

use std::sync::Arc;

use anyhow::Result;
use kemtls::{
    ALGORITHMS, Identity,
    pki::{Ca, Request, Usage},
};
use rustls::{
    CipherSuite, ClientConfig, ServerConfig,
    client::UnbufferedClientConnection,
    crypto::{CryptoProvider, aws_lc_rs},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{UnbufferedServerConnection, WebPkiClientVerifier},
};

use crate::endpoint::{Endpoint, Unbuffered};

pub const HYBRID: u16 = 0x11EC;
pub const X25519: u16 = 0x001D;
const CIPHER_SUITE: u16 = 0x1301;
const NAME: &str = "server.example";

type Factory = Box<dyn Fn() -> Result<Box<dyn Endpoint>>>;

/// A client and a server of one stack.
pub struct Setup {
    /// What they must arrive at once they are warm, as [`Endpoint::describe`] gives it.
    pub expected: (String, u16, u16, bool),
    pub client: Factory,
    pub server: Factory,
}

/// What a client keeps from one connection to the next.
#[derive(Clone, Copy, PartialEq)]
pub enum Memory {
    Nothing,
    /// That the issuer's signature is good. It gets no ticket.
    Issuer,
    /// The issuer's certificate too, which the server then leaves out. This is our default.
    KnownIssuer,
    /// The server's key for PDK, or under rustls a ticket.
    Server,
}

/// A CA, and a server's certificate from it. With a client's too, handshakes are mutual.
pub struct Pki {
    ca: Ca,
    server: Identity,
    client: Option<Identity>,
}

impl Pki {
    pub fn new(signature: &str, key: &str) -> Result<Self> {
        let signature = ALGORITHMS.signature(signature)?;
        let ca = Ca::new(signature, signature)?;
        let server = ca.issue(&Request::new(&[NAME], ALGORITHMS.key_algorithm(key)?))?;
        Ok(Self { server, client: None, ca })
    }

    /// Gives the client a certificate of the server's algorithm.
    pub fn mutual(self) -> Result<Self> {
        let request = Request::new(&["client.example"], self.server.public_key().algorithm());
        Ok(Self { client: Some(self.ca.issue(&request.usage(Usage::Client))?), ..self })
    }

    /// Ours, always with X25519MLKEM768.
    pub fn kemtls(&self, protocol: &str, memory: Memory) -> Result<Setup> {
        fn common<C>(builder: kemtls::Builder<C>) -> kemtls::Builder<C> {
            builder.groups(["X25519MLKEM768"]).cipher_suites(["TLS_AES_128_GCM_SHA256"])
        }
        let client = common(kemtls::ClientConfig::builder()).trust(self.ca.trust_store());
        let client = client.resumption(matches!(memory, Memory::Issuer | Memory::KnownIssuer));
        // In the other cases chains go whole, as rustls sends them.
        let client = client.known_issuers(memory == Memory::KnownIssuer);
        let client = self.client.iter().cloned().fold(client, kemtls::Builder::identity);
        let client =
            if memory == Memory::Server { client.cache_in_memory() } else { client }.build()?;
        let server = common(kemtls::ServerConfig::builder()).resumption(false);
        let roots = self.client.iter().map(|_| self.ca.trust_store());
        let server = roots.fold(server, kemtls::Builder::require_client_auth);
        let server = server.identity(self.server.clone()).build()?;
        let dials = kemtls::Dials::new(&client, &kemtls::ServerName::parse(NAME)?);
        Ok(Setup {
            expected: (protocol.into(), HYBRID, CIPHER_SUITE, true),
            client: Box::new(move || Ok(Box::new(dials.connection()?))),
            server: Box::new(move || Ok(Box::new(kemtls::Connection::server(&server)))),
        })
    }

    /// rustls in each way that it can run this: with aws-lc-rs and with graviola, and through its
    /// usual interface and its unbuffered one. The first is aws-lc-rs's usual one.
    pub fn rustls(&self, group: u16, memory: Memory) -> Result<Vec<Setup>> {
        let mut providers = vec![aws_lc_rs::default_provider()];
        // graviola has no ML-DSA.
        providers.extend((!self.server.is_post_quantum()).then(rustls_graviola::default_provider));
        let mut setups = Vec::new();
        for mut provider in providers {
            provider.cipher_suites.retain(|it| it.suite() == CipherSuite::from(CIPHER_SUITE));
            provider.kx_groups.retain(|it| u16::from(it.name()) == group);
            let (client, server) = self.rustls_configs(provider.into(), memory)?;
            let expected = ("tls13".to_owned(), group, CIPHER_SUITE, memory != Memory::Server);
            setups.extend(both_interfaces(client.into(), server.into(), expected));
        }
        Ok(setups)
    }

    fn rustls_configs(
        &self,
        provider: Arc<CryptoProvider>,
        memory: Memory,
    ) -> Result<(ClientConfig, ServerConfig)> {
        let der = |certificate: &[u8]| CertificateDer::from(certificate.to_vec());
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(self.ca.root().certificates().map(der));
        let pair = |identity: &Identity| {
            let key = PrivateKeyDer::from_pem_slice(&identity.key().to_pem())?;
            anyhow::Ok((identity.chain().certificates().map(der).collect::<Vec<_>>(), key))
        };
        let client = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .with_root_certificates(roots.clone());
        let server = ServerConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[&rustls::version::TLS13])?;
        let (mut client, server) = match self.client.as_ref().map(pair).transpose()? {
            Some((chain, key)) => {
                let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider);
                (
                    client.with_client_auth_cert(chain, key)?,
                    server.with_client_cert_verifier(verifier.build()?),
                )
            }
            None => (client.with_no_client_auth(), server.with_no_client_auth()),
        };
        let (chain, key) = pair(&self.server)?;
        let mut server = server.with_single_cert(chain, key)?;
        // One ticket for each that is used is the least that keeps a client resuming.
        server.send_tls13_tickets = (memory == Memory::Server).into();
        if memory != Memory::Server {
            client.resumption = rustls::client::Resumption::disabled();
            server.session_storage = Arc::new(rustls::server::NoServerSessionStorage {});
        }
        Ok((client, server))
    }
}

fn both_interfaces(
    client: Arc<ClientConfig>,
    server: Arc<ServerConfig>,
    expected: (String, u16, u16, bool),
) -> [Setup; 2] {
    let (other_client, other_server) = (client.clone(), server.clone());
    let usual = Setup {
        expected: expected.clone(),
        client: Box::new(move || {
            let connection = rustls::ClientConnection::new(client.clone(), NAME.try_into()?)?;
            Ok(Box::new(rustls::Connection::from(connection)))
        }),
        server: Box::new(move || {
            Ok(Box::new(rustls::Connection::from(rustls::ServerConnection::new(server.clone())?)))
        }),
    };
    let unbuffered = Setup {
        expected,
        client: Box::new(move || {
            let connection =
                UnbufferedClientConnection::new(other_client.clone(), NAME.try_into()?)?;
            Ok(Box::new(Unbuffered::new(connection)))
        }),
        server: Box::new(move || {
            Ok(Box::new(Unbuffered::new(UnbufferedServerConnection::new(other_server.clone())?)))
        }),
    };
    [usual, unbuffered]
}
