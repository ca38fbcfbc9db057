//! CAs, identities and configurations.

use std::{
    sync::{
        Arc, LazyLock,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, SystemTime},
};

use kemtls::{
    Builder, ClientConfig, Identity, ServerConfig,
    pki::{Ca, Request, Usage},
};

use super::{end::KeyLog, own_kem};

pub const HOST: &str = "server.test";
pub const OTHER_HOST: &str = "other.test";
pub const CLIENT_NAME: &str = "client.test";
pub const DEFAULT_KEM: &str = "MLKEM768-X25519";

pub const HOUR: u64 = 3600;
pub const DAY: u64 = 24 * HOUR;

pub type Shared<T> = LazyLock<T>;

pub static CA: Shared<Ca> = Shared::new(|| new_ca("ML-DSA-44"));
pub static OTHER_CA: Shared<Ca> = Shared::new(|| new_ca("ML-DSA-44"));
pub static CLASSICAL_CA: Shared<Ca> = Shared::new(|| new_ca("ECDSA-P256"));

pub static KEM: Shared<Identity> = Shared::new(|| for_server(&CA, DEFAULT_KEM));
/// The key that the server had before [`KEM`].
pub static OLD_KEM: Shared<Identity> = Shared::new(|| for_server(&CA, DEFAULT_KEM));
pub static SIGNING: Shared<Identity> = Shared::new(|| for_server(&CA, "ML-DSA-44"));
pub static ECDSA: Shared<Identity> = Shared::new(|| for_server(&CA, "ECDSA-P256"));
pub static CLIENT_KEM: Shared<Identity> = Shared::new(|| for_client(&CA, DEFAULT_KEM));
pub static CLIENT_SIGNING: Shared<Identity> = Shared::new(|| for_client(&CA, "ML-DSA-44"));
pub static UNTRUSTED_CLIENT: Shared<Identity> = Shared::new(|| for_client(&OTHER_CA, DEFAULT_KEM));

fn new_ca(signature: &str) -> Ca {
    let signature = kemtls::ALGORITHMS.signature(signature).unwrap();
    Ca::new_with(signature, signature, &own_kem::TABLE).unwrap()
}

pub fn request(names: &[&str], algorithm: &str) -> Request {
    Request::new(names, own_kem::TABLE.key_algorithm(algorithm).unwrap())
}

pub fn for_server(ca: &Ca, algorithm: &str) -> Identity {
    ca.issue(&request(&[HOST], algorithm)).unwrap()
}

pub fn for_client(ca: &Ca, algorithm: &str) -> Identity {
    ca.issue(&request(&[CLIENT_NAME], algorithm).usage(Usage::Client)).unwrap()
}

pub type ClientBuilder = Builder<ClientConfig>;
pub type ServerBuilder = Builder<ServerConfig>;

/// A client that trusts [`CA`].
pub fn client() -> ClientBuilder {
    ClientConfig::builder().key_log(KeyLog).trust(CA.trust_store())
}

/// A client that trusts this key alone.
pub fn pinning(server: &Identity) -> ClientBuilder {
    ClientConfig::builder().key_log(KeyLog).pin(server.public_key().clone())
}

pub fn server(identity: &Identity) -> ServerBuilder {
    ServerConfig::builder().key_log(KeyLog).identity(identity.clone())
}

pub fn link(client: ClientBuilder, server: ServerBuilder) -> super::Link {
    super::Link::new(&client.build().unwrap(), &server.build().unwrap())
}

/// Makes the first key share a classical one, so that the server asks for another.
pub fn retrying(client: ClientBuilder) -> ClientBuilder {
    client.groups(["X25519", "X25519MLKEM768"])
}

/// Uses the KEM whose secrets the tests can see, for the key exchange too.
pub fn with_own_kem<Config>(builder: Builder<Config>) -> Builder<Config> {
    builder.algorithms(own_kem::TABLE.clone()).groups([own_kem::NAME])
}

/// A clock that stands still until it is moved.
pub struct Clock(Arc<AtomicU64>);

impl Clock {
    pub fn new() -> Self {
        Self(Arc::new(SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs().into()))
    }

    pub fn advance(&self, seconds: u64) {
        self.0.fetch_add(seconds, Ordering::Relaxed);
    }

    pub fn reader(&self) -> impl Fn() -> SystemTime + Send + Sync + 'static {
        let seconds = self.0.clone();
        move || SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.load(Ordering::Relaxed))
    }
}
