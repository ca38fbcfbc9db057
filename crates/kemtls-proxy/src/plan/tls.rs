//! The part of a plan that clients and servers share, and how it reaches the library's builder.

use std::{path::PathBuf, time::Duration};

use kemtls::{
    ALGORITHMS, Builder, Identity, Requirement,
    algorithms::{Group, Info, Status},
    defaults,
    pki::{ErrorKind, Usage},
};

use super::{CrlSource, ForwardingPlan, Origin};
use crate::{Error, load::Loader, relay::Timeouts};

/// No TLS 1.3 hello has fewer bytes besides its key share. A ClientHello has 43 in its fixed
/// fields, 7 for the version, 8 each for one group and one signature scheme, and 10 around the
/// share. A ServerHello, which repeats our session id, has 86.
const SMALLEST_HELLO_WITHOUT_SHARE: usize = 76;

/// Our certificates, the algorithms and the limits. What is `None` or empty is left to the library.
#[derive(Clone, PartialEq)]
pub struct TlsPlan {
    /// Our certificate chains.
    pub cert: Vec<PathBuf>,
    /// The private key of each.
    pub key: Vec<PathBuf>,
    /// The CRLs that peers are checked against.
    pub crl: Vec<CrlSource>,
    /// The key exchange groups, preferred first.
    pub groups: Vec<&'static Group>,
    /// The names of the cipher suites, preferred first.
    pub cipher_suites: Vec<String>,
    /// The application protocols, preferred first.
    pub alpn: Vec<String>,
    /// Chains are sent and asked for whole.
    pub no_known_issuers: bool,
    /// A client's certificate is neither kept nor named.
    pub no_kept_certificate: bool,
    /// The most bytes in one of the peer's handshake messages.
    pub max_message_size: Option<usize>,
    /// The most bytes in the peer's Certificate, where Classic McEliece is offered.
    pub max_certificate_size: Option<usize>,
    /// The most certificates in the peer's chain.
    pub max_chain: Option<usize>,
    /// How long a handshake may take.
    pub handshake_timeout: Option<Duration>,
    /// How long a connection may stand still once one direction is closed.
    pub half_close_timeout: Option<Duration>,
}

impl TlsPlan {
    pub(crate) fn timeouts(&self, forwarding: ForwardingPlan) -> Timeouts {
        Timeouts {
            handshake: self.handshake_timeout(),
            connect: forwarding.connect_timeout.unwrap_or(self.handshake_timeout()),
            idle: forwarding.idle_timeout,
            half_close: self.half_close_timeout,
        }
    }

    /// The groups that were named, which is none if the library's are used.
    pub(crate) fn named_groups(&self) -> Vec<&'static Info> {
        self.groups.iter().map(|group| &group.info).collect()
    }

    /// Loads the certificates that we will show on this `side`.
    pub(crate) fn identities(
        &self,
        side: Usage,
        origin: &Origin,
        loader: &mut Loader<'_>,
    ) -> Result<Vec<Identity>, Error> {
        let identities = self.pairs(("cert", &self.cert), ("key", &self.key), origin, loader)?;
        for (index, (identity, file)) in identities.iter().zip(&self.cert).enumerate() {
            loader.vet(identity, side, file).map_err(|error| origin.blame("cert", index, error))?;
        }
        Ok(identities)
    }

    /// Loads the chains of one option with the keys of another.
    pub(crate) fn pairs(
        &self,
        (certs_option, certs): (&str, &[PathBuf]),
        (keys_option, keys): (&str, &[PathBuf]),
        origin: &Origin,
        loader: &Loader<'_>,
    ) -> Result<Vec<Identity>, Error> {
        if certs.len() != keys.len() {
            let (cert, key) = (origin.name(certs_option), origin.name(keys_option));
            let counts = format!("{} {cert} and {} {key}", certs.len(), keys.len());
            let problem = format!("each {cert} needs its {key}, but there are {counts}");
            return Err(origin.wrong(certs_option, problem));
        }
        // A limit that is lowered for peers must not refuse our own chain.
        let load = loader.options.max_chain(self.max_chain().max(defaults::MAX_CHAIN));
        let pairs = certs.iter().zip(keys).enumerate().map(|(index, (cert, key))| {
            let identity = Identity::load_with(cert, key, load).map_err(|error| {
                let is_key = error.path() == Some(key)
                    || matches!(error.kind(), ErrorKind::KeyMismatch { .. });
                origin.blame(if is_key { keys_option } else { certs_option }, index, error)
            })?;
            Ok(loader.reuse(identity, cert))
        });
        pairs.collect()
    }

    /// Refuses a limit on messages that every hello of the peer would exceed. `side` is ours.
    pub(crate) fn check_message_size(
        &self,
        side: Usage,
        required: &[Requirement],
        origin: &Origin,
    ) -> Result<(), Error> {
        let is_used = |group: &&&Group| match self.groups.as_slice() {
            [] => group.info.status == Status::Standard,
            named => named.contains(group),
        };
        let groups = ALGORITHMS.groups.iter().filter(is_used);
        let takes_classical = !required.contains(&Requirement::PqKeyExchange);
        let groups = groups.filter(|group| takes_classical || group.info.is_post_quantum());
        let hellos = groups.map(|group| {
            let sizes = group.kem.sizes();
            let share = if side == Usage::Server { sizes.public_key } else { sizes.ciphertext };
            (SMALLEST_HELLO_WITHOUT_SHARE + share, group.info.name)
        });
        match (self.max_message_size, hellos.min()) {
            (Some(limit), Some((least, group))) if limit < least => {
                let option = origin.name("max-message-size");
                let problem = format!(
                    "no handshake can work: {option} is {limit} bytes, and the smallest hello, \
                     with {group}, has at least {least}"
                );
                Err(origin.wrong("max-message-size", problem))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn apply<C>(&self, mut builder: Builder<C>, loader: &Loader<'_>) -> Builder<C> {
        if !self.groups.is_empty() {
            builder = builder.groups(self.groups.iter().map(|group| group.info.name));
        }
        if !self.cipher_suites.is_empty() {
            builder = builder.cipher_suites(&self.cipher_suites);
        }
        if let Some(log) = &loader.key_log {
            builder = builder.key_log(log.clone());
        }
        if let Some(bytes) = self.max_message_size {
            builder = builder.max_message_size(bytes);
        }
        if let Some(bytes) = self.max_certificate_size {
            builder = builder.max_certificate_size(bytes);
        }
        builder
            .alpn(&self.alpn)
            .known_issuers(!self.no_known_issuers)
            .keep_certificates(!self.no_kept_certificate)
            .max_chain(self.max_chain())
            .handshake_timeout(self.handshake_timeout())
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.cert.iter().chain(&self.key).chain(self.crl.iter().filter_map(CrlSource::file))
    }

    fn handshake_timeout(&self) -> Duration {
        self.handshake_timeout.unwrap_or(defaults::HANDSHAKE_TIMEOUT)
    }

    fn max_chain(&self) -> usize {
        self.max_chain.unwrap_or(defaults::MAX_CHAIN)
    }
}
