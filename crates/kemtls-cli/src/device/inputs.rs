//! Reads the keys that a device is to hold, and refuses those with which it could not connect.

use std::{path::Path, time::SystemTime};

use kemtls_crypto::ALGORITHMS;
use kemtls_micro::{
    ML_KEM_512, ML_KEM_768, ML_KEM_1024,
    pdk::{Config, PreparedServerKey},
    x25519,
};
use kemtls_pki::{Chain, Identity, LoadOptions, PrivateKey, PublicKey, ServerName, Usage};
use kemtls_traits::{KeyAlgorithm, SecretBytes};
use kemtls_util::{text::hex, time::format_time};

use crate::{failure::Failure, output};

/// A key of the server's, with what the device would otherwise compute from it.
pub(super) struct Pin {
    pub(super) key: PublicKey,
    fingerprint: [u8; 32],
    table: Vec<u8>,
}

/// When a key is to be used.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    Now,
    /// A spare key stays offline, so its certificate may expire, and be renewed when it is needed.
    Later,
}

impl Pin {
    pub(super) fn load(
        path: &Path,
        when: Use,
        name: Option<&str>,
        load: LoadOptions<'_>,
    ) -> Result<Self, Failure> {
        let key = PublicKey::load_with(path, load)?;
        check_key(path, &key)?;
        // A bare key says nothing more, and a pipe cannot be read again.
        if let Some(Ok(chain)) = path.is_file().then(|| Chain::load_with(path, load)) {
            let certified = Identity::from_chain(chain, &ALGORITHMS)?;
            let problem = flaw(&certified, Usage::Server, when).or_else(|| {
                // A server that is known only by URIs answers to any name.
                let is_host = |name: &String| ServerName::parse(name).is_ok_and(|it| !it.is_uri());
                let has_host = certified.names().iter().any(is_host);
                let name = name.filter(|name| has_host && !certified.is_for(name))?;
                Some(format!("is for {}, and not for {name}", certified.names().join(", ")))
            });
            if let Some(problem) = problem {
                return Err(Failure::new(format_args!(
                    "{} {problem}\n  if the server has another certificate for this key, give \
                     that, or the output of `kemtls key public {}`",
                    path.display(),
                    output::word(path),
                )));
            }
        }
        let table = match key.key().get(ML_KEM_768.public_key_len()..).map(TryInto::try_into) {
            Some(Ok(point)) => {
                let file = path.display();
                let invalid = || Failure::new(format_args!("{file}: its X25519 key is not valid"));
                x25519::table(point).ok_or_else(invalid)?.into()
            }
            _ => Vec::new(),
        };
        Ok(Self { fingerprint: key.fingerprint(), table, key })
    }

    pub(super) fn prepared(&self) -> PreparedServerKey<'_> {
        let mut prepared = PreparedServerKey::default();
        (prepared.spki, prepared.table) = (self.key.spki(), &self.table);
        prepared.fingerprint = Some(&self.fingerprint);
        prepared
    }

    pub(super) fn describe(&self) -> String {
        format!("{}, SHA-256 {}", self.key.algorithm(), hex(self.fingerprint))
    }
}

pub(super) fn identity(
    chain: &Path,
    key: &Path,
    load: LoadOptions<'_>,
) -> Result<Identity, Failure> {
    let identity = Identity::load_with(chain, key, load)?;
    check_key(chain, identity.public_key())?;
    match flaw(&identity, Usage::Client, Use::Now) {
        Some(problem) => Err(Failure::new(format_args!("{} {problem}", chain.display()))),
        None => Ok(identity),
    }
}

/// The private key as a device takes it: ML-KEM's in FIPS 203's expanded form, and for a hybrid
/// then the X25519 scalar and its point.
pub(super) fn expand(key: &PrivateKey) -> Result<SecretBytes, Failure> {
    let unknown = || Failure::new("the device's key is in a form that cannot be expanded");
    let public_key = key.public_key();
    let public_key = public_key.key();
    let mut levels = [ML_KEM_1024, ML_KEM_768, ML_KEM_512].into_iter();
    let kem = levels.find(|kem| kem.public_key_len() <= public_key.len()).ok_or_else(unknown)?;
    let point = public_key.get(kem.public_key_len()..).unwrap_or_default();
    let stored = key.decapsulation_key().ok_or_else(unknown)?.private_key();
    let scalar_at = stored.len().checked_sub(point.len());
    let (ml_kem, scalar) = scalar_at.map(|at| stored.split_at(at)).ok_or_else(unknown)?;

    // Each stored form ends with the expanded key, or else with the seed (RFC 9935).
    if let Some(start) = ml_kem.len().checked_sub(kem.private_key_len()) {
        return Ok(SecretBytes::concat(&[ml_kem.split_at(start).1, scalar, point]));
    }
    let mut expanded = SecretBytes::zeroed(kem.private_key_len());
    let seed = ml_kem.last_chunk().ok_or_else(unknown)?;
    kem.generate_from_seed(seed, &mut expanded).map_err(Failure::new)?;
    Ok(SecretBytes::concat(&[&expanded, scalar, point]))
}

/// A device takes the same kinds of key for itself as for its server.
fn check_key(path: &Path, key: &PublicKey) -> Result<(), Failure> {
    let (file, algorithm) = (path.display(), key.algorithm());
    let kind = if matches!(algorithm, KeyAlgorithm::Kem(_)) { "key" } else { "signing key" };
    match Config::new(key.spki()) {
        Ok(_) => Ok(()),
        Err(kemtls_micro::Error::Config(_)) => Err(Failure::new(format_args!(
            "{file} holds a {kind} of {algorithm}; a device takes ML-KEM-512, ML-KEM-768, \
             ML-KEM-1024 or MLKEM768-X25519"
        ))),
        Err(error) => Err(Failure::new(format_args!("{file}: {error}"))),
    }
}

/// Why a certificate cannot stand on that side. One that is not yet valid may be by the time it is used.
fn flaw<Key>(certified: &Identity<Key>, usage: Usage, when: Use) -> Option<String> {
    let side = if usage == Usage::Server { "server" } else { "client" };
    if !certified.allows(usage) {
        return Some(format!("is not for a {side}; issue one with --usage {side}"));
    }
    let end = certified.not_after();
    (when == Use::Now && end < SystemTime::now())
        .then(|| format!("expired at {}", format_time(end)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_expands_to_the_same_bytes_with_and_without_its_seed() {
        let (seed, mut expanded) = ([7; 64], [0; ML_KEM_768.private_key_len()]);
        ML_KEM_768.generate_from_seed(&seed, &mut expanded).unwrap();
        let scalar = [9; 32];
        let curve = [scalar, x25519::public_key(&scalar)].concat();
        for (algorithm, stored, tail) in [
            ("ML-KEM-768", [&[0x80, 64][..], &seed].concat(), &[][..]),
            ("ML-KEM-768", [&[4, 0x82, 9, 0x60][..], &expanded].concat(), &[]),
            ("MLKEM768-X25519", [&seed[..], &scalar].concat(), &curve),
            ("MLKEM768-X25519", [&expanded[..], &scalar].concat(), &curve),
        ] {
            let key =
                PrivateKey::from_stored(ALGORITHMS.key_algorithm(algorithm).unwrap(), &stored);
            assert_eq!(*expand(&key.unwrap()).unwrap(), [&expanded[..], tail].concat());
        }
    }
}
