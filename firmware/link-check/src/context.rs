//! A device with a pinned server key and a KEM certificate of its own.
//!
//! Every answer passes through `black_box`. So a flow is left out of the program only because of
//! `PDK_ONLY`, and not because the compiler saw that this device would never take it.

use core::hint::black_box;

use kemtls_proto::{
    Authentication, ClientContext, Context, Credential, Error, Peer, Settings, StoredKey,
};
use kemtls_traits::{KeyAlgorithm, KeyRef};

use crate::stand_in::{self, StandIn};

pub struct Device {
    settings: Settings,
}

impl Device {
    pub fn new() -> Self {
        Self { settings: black_box(Settings::new(stand_in::algorithms())) }
    }
}

impl Context for Device {
    type Peer = StandIn;
    type Credential = StandIn;
    type Random = StandIn;

    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn credentials(&self) -> &[StandIn] {
        black_box(&[StandIn])
    }
}

impl ClientContext for Device {
    const PDK_ONLY: bool = !cfg!(feature = "all-flows");

    fn server_name(&self) -> Option<&str> {
        black_box(None)
    }

    fn verify_server(&self, chain: &[&[u8]]) -> Result<StandIn, Error> {
        stand_in::answer(chain, Ok(StandIn))
    }

    fn stored_key(&self) -> Option<StoredKey<'_, StandIn>> {
        black_box(Some(StoredKey::new(StandIn, &StandIn, [0; 32])))
    }
}

impl Peer for StandIn {
    fn authentication(&self) -> Authentication {
        black_box(Authentication::new(KeyAlgorithm::Kem(&stand_in::KEM), true))
    }

    fn public_key(&self) -> &[u8] {
        stand_in::buffer()
    }
}

impl Credential for StandIn {
    fn certificate_message(&self) -> &[u8] {
        stand_in::buffer()
    }

    fn key(&self) -> KeyRef<'_> {
        black_box(KeyRef::Kem(&stand_in::KEM, &StandIn))
    }

    fn is_post_quantum(&self) -> bool {
        black_box(true)
    }
}

#[cfg(feature = "server")]
mod server {
    use core::time::Duration;

    use kemtls_proto::{ClientAuth, ServerContext, ServerCredential};

    use super::*;

    impl ServerContext for Device {
        fn client_auth(&self, server_name: Option<&str>) -> ClientAuth {
            stand_in::answer(server_name, ClientAuth::Required)
        }

        fn verify_client(&self, _: Option<&str>, chain: &[&[u8]]) -> Result<StandIn, Error> {
            stand_in::answer(chain, Ok(StandIn))
        }

        fn now(&self) -> Duration {
            black_box(Duration::ZERO)
        }
    }

    impl ServerCredential for StandIn {
        fn is_for(&self, server_name: &str) -> bool {
            stand_in::answer(server_name, true)
        }

        fn fingerprint(&self) -> &[u8; 32] {
            black_box(&[0; 32])
        }

        fn certificate_hash(&self) -> &[u8; 32] {
            black_box(&[0; 32])
        }
    }
}
