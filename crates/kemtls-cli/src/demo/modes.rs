//! The kinds of handshake that `demo` runs, each a client and a server under a throw-away CA.

use kemtls::{ALGORITHMS, Builder, ClientConfig, Error, Identity, ServerConfig};
use kemtls_ca::{Ca, Request};
use kemtls_pki::Usage;

use crate::options::{DEFAULT_CA, DEFAULT_GROUP, DEFAULT_KEY};

const CLASSICAL: &str = "classical TLS";
pub(super) const SIGNED: &str = "signed post-quantum TLS";
pub(super) const SIGNED_CACHED: &str = "signed, certificate cached";
pub(super) const KEMTLS: &str = "KEMTLS";
pub(super) const PDK: &str = "PDK, key cached";

/// What a newcomer is shown: today's TLS, then a first contact, then a client that returns.
pub(super) const MAIN_MODES: [&str; 5] = [CLASSICAL, SIGNED, KEMTLS, SIGNED_CACHED, PDK];

const HQC: &str = "P256-HQC-1";
const BIKE: &str = "P256-BIKE-L1";

pub(super) struct Mode {
    pub(super) label: &'static str,
    pub(super) client: ClientConfig,
    pub(super) server: ServerConfig,
}

/// Every mode, or only the [`MAIN_MODES`].
pub(super) fn make(wants_all: bool) -> Result<Vec<Mode>, Error> {
    let classical = Peers::new(&ca("ECDSA-P256")?, "ECDSA-P256")?;
    let lattice = Peers::new(&ca("ML-DSA-65")?, "ML-DSA-65")?;
    let hybrid_ca = ca(DEFAULT_CA)?;
    let (composite, kem) =
        (Peers::new(&hybrid_ca, DEFAULT_CA)?, Peers::new(&hybrid_ca, DEFAULT_KEY)?);
    let (key, stale_key) = (kem.server.public_key(), Peers::new(&hybrid_ca, DEFAULT_KEY)?.server);
    let mut modes = vec![
        (CLASSICAL, classical.client().groups(["X25519"]), classical.server()),
        ("hybrid key exchange", classical.client(), classical.server()),
        ("signed, ML-DSA alone", lattice.client(), lattice.server()),
        (SIGNED, composite.client(), composite.server()),
        ("signed, mutual", composite.known_client(), composite.strict_server()),
        (SIGNED_CACHED, composite.client().cache_in_memory(), composite.server()),
        (KEMTLS, kem.client(), kem.server()),
        ("KEMTLS, issuer known", kem.client().known_issuers(true), kem.server()),
        ("KEMTLS, mutual", kem.known_client(), kem.strict_server()),
        ("KEMTLS, hello retry", kem.client().groups(["X25519", DEFAULT_GROUP]), kem.server()),
        (PDK, kem.client().cache_in_memory(), kem.server()),
        ("PDK, mutual", kem.known_client().pin(key.clone()), kem.strict_server()),
        (
            "PDK, mutual, kept",
            kem.known_client().pin(key.clone()).keep_certificates(true),
            kem.strict_server(),
        ),
        ("PDK, stale key", kem.client().pin(stale_key.public_key().clone()), kem.server()),
        ("resumed", kem.client().resumption(true), kem.server()),
    ];
    if wants_all {
        let (hqc, bike) = (Peers::new(&hybrid_ca, HQC)?, Peers::new(&hybrid_ca, BIKE)?);
        // Only the server gets such a key, which takes longer to make than all the others.
        let mceliece = ALGORITHMS.key_algorithm("P256-McEliece348864")?;
        let mceliece = hybrid_ca.issue(&Request::new(&["localhost"], mceliece))?;
        let mceliece = ServerConfig::builder().identity(mceliece);
        modes.extend([
            ("KEMTLS, HQC", hqc.client().groups([HQC]), hqc.server().groups([HQC])),
            ("KEMTLS, BIKE", bike.client().groups([BIKE]), bike.server().groups([BIKE])),
            ("PDK, McEliece", hqc.client().groups([HQC]).cache_in_memory(), mceliece.groups([HQC])),
        ]);
    } else {
        modes.retain(|(label, ..)| MAIN_MODES.contains(label));
    }
    let build = |(label, client, server): (_, Builder<ClientConfig>, Builder<ServerConfig>)| {
        // Sending early lets one connection time both that moment and the server's Finished.
        let client = client.send_before_server_finished(true);
        Ok(Mode { label, client: client.build()?, server: server.build()? })
    };
    modes.into_iter().map(build).collect()
}

fn ca(algorithm: &str) -> Result<Ca, Error> {
    let algorithm = ALGORITHMS.signature(algorithm)?;
    Ok(Ca::new(algorithm, algorithm)?)
}

/// A server and a client with keys of one algorithm, under one CA.
struct Peers {
    roots: kemtls::TrustStore,
    server: Identity,
    client: Identity,
}

impl Peers {
    fn new(ca: &Ca, algorithm: &str) -> Result<Self, Error> {
        let algorithm = ALGORITHMS.key_algorithm(algorithm)?;
        Ok(Self {
            roots: ca.trust_store(),
            server: ca.issue(&Request::new(&["localhost"], algorithm))?,
            client: ca.issue(&Request::new(&["client.test"], algorithm).usage(Usage::Client))?,
        })
    }

    fn client(&self) -> Builder<ClientConfig> {
        // Each mode is run many times, and every run is to be like a first contact.
        let builder = ClientConfig::builder().trust(self.roots.clone()).resumption(false);
        builder.known_issuers(false).keep_certificates(false)
    }

    fn known_client(&self) -> Builder<ClientConfig> {
        self.client().identity(self.client.clone())
    }

    fn server(&self) -> Builder<ServerConfig> {
        ServerConfig::builder().identity(self.server.clone())
    }

    fn strict_server(&self) -> Builder<ServerConfig> {
        self.server().require_client_auth(self.roots.clone())
    }
}
