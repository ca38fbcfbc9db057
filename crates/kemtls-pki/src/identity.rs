//! A chain together with its private key.

use std::{fmt, path::Path, sync::Arc, time::SystemTime};

use kemtls_der::Reader;
use kemtls_traits::{Algorithms, KeyAlgorithm};
use kemtls_util::time;
use kemtls_x509::{
    Loading,
    algorithm::Identifier,
    certificate::{Certificate, oid},
    input, name,
};

use crate::{Chain, Error, ErrorKind, LoadOptions, PrivateKey, PublicKey, Usage, chain::validity};

/// A chain with its leaf's private key: what one side of a connection proves to be.
///
/// An `Identity<()>` is the same [without the key](Identity::without_key).
#[derive(Clone)]
pub struct Identity<Key = PrivateKey> {
    leaf: Arc<Leaf>,
    key: Key,
}

/// A chain, and what it says of its leaf.
struct Leaf {
    chain: Chain,
    public_key: PublicKey,
    names: Vec<String>,
    signature_codes: Vec<u16>,
    is_post_quantum: bool,
    for_server: bool,
    for_client: bool,
    not_before: u64,
    not_after: u64,
}

impl Identity {
    /// Reads a chain and its key, which may be in one file. Neither validity nor the chain's
    /// signatures are checked: that is for the peer.
    pub fn load(chain: impl AsRef<Path>, key: impl AsRef<Path>) -> Result<Self, Error> {
        Self::load_with(chain, key, LoadOptions::default())
    }

    /// As [`Identity::load`], with another table or other limits.
    pub fn load_with<'a>(
        chain: impl AsRef<Path>,
        key: impl AsRef<Path>,
        options: impl Into<LoadOptions<'a>>,
    ) -> Result<Self, Error> {
        let (chain_path, key_path, options) = (chain.as_ref(), key.as_ref(), options.into());
        let (chain, key) = if chain_path == key_path {
            // A pipe can be read only once.
            input::load(chain_path, options, |bytes| {
                let options = options.for_file(key_path);
                let contents = crate::read_contents(bytes, options)?;
                let key = PrivateKey::from_contents(&contents, options)?;
                Ok((Chain::from_contents(&contents, options)?, key))
            })?
        } else {
            let chain = Chain::load_with(chain_path, options)?;
            let key = PrivateKey::load_with(key_path, options)?;
            // Both may have been replaced between the two reads, or while a passphrase was typed.
            let fits = |leaf: Certificate<'_>| leaf.key == key.public_key().key();
            match Certificate::parse(chain.leaf()).is_ok_and(fits) || !chain_path.is_file() {
                true => (chain, key),
                false => (Chain::load_with(chain_path, options)?, key),
            }
        };
        Self::new_with(chain, key, options.algorithms()).map_err(|error| match *error.kind() {
            ErrorKind::KeyMismatch { certified, held, .. } => {
                let files = Some((chain_path.into(), key_path.into()));
                ErrorKind::KeyMismatch { files, certified, held }.into()
            }
            _ => error.in_file(chain_path),
        })
    }

    /// Joins a chain and a key, if the leaf certifies that key.
    pub fn new(chain: Chain, key: PrivateKey) -> Result<Self, Error> {
        Self::new_with(chain, key, &kemtls_crypto::ALGORITHMS)
    }

    /// As [`Identity::new`], with another table for the chain's signatures.
    pub fn new_with(chain: Chain, key: PrivateKey, algorithms: &Algorithms) -> Result<Self, Error> {
        let leaf = Leaf::read(chain, Some(key.algorithm()), algorithms)?;
        if leaf.public_key != key.public_key() {
            let (certified, held) = (leaf.public_key.algorithm(), key.algorithm());
            return Err(ErrorKind::KeyMismatch { files: None, certified, held }.into());
        }
        Ok(Self { leaf: leaf.into(), key })
    }

    /// The leaf's private key.
    pub fn key(&self) -> &PrivateKey {
        &self.key
    }

    /// The same chain without the key.
    pub fn without_key(&self) -> Identity<()> {
        Identity { leaf: self.leaf.clone(), key: () }
    }
}

impl Identity<()> {
    /// Reads the chain of a private key that is kept elsewhere.
    pub fn from_chain(chain: Chain, algorithms: &Algorithms) -> Result<Self, Error> {
        Ok(Self { leaf: Leaf::read(chain, None, algorithms)?.into(), key: () })
    }
}

impl Leaf {
    /// `own_row` is that of the private key, which the table may lack.
    fn read(
        chain: Chain,
        own_row: Option<KeyAlgorithm>,
        algorithms: &Algorithms,
    ) -> Result<Self, Error> {
        let certificates = chain.parse()?;
        let leaf = certificates.first().ok_or_else(|| ErrorKind::WrongContent {
            expected: "a certificate",
            found: "an empty chain".into(),
        })?;
        let rows = own_row.into_iter().chain(algorithms.key_algorithms());
        let public_key = PublicKey::from_spki(leaf.spki, rows)?;
        public_key.check_form()?;

        let mut signature_codes = Vec::new();
        let mut is_post_quantum = public_key.algorithm().info().is_post_quantum();
        // Names alone could pass off a classical CA's signature as one that nobody checks.
        let is_self_signed = |one: &&Certificate<'_>| {
            one.looks_self_signed() && one.is_signed_by(one, algorithms).unwrap_or(false)
        };
        // No peer can follow a cross-certificate that had expired when the leaf was made.
        let usable = certificates.iter().filter(|one| {
            one.not_after >= leaf.not_before || std::ptr::eq(*one, leaf) || leaf.names_issuer(one)
        });
        for certificate in usable.filter(|one| !is_self_signed(one)) {
            // A signature that the table lacks is no obstacle: the peer may know it.
            let found = Identifier::parse(certificate.signature_algorithm)?.scheme(algorithms);
            is_post_quantum &= found.is_some_and(|(row, _)| row.info.is_post_quantum());
            let code = found.map(|(_, scheme)| scheme.code);
            signature_codes.extend(code.filter(|code| !signature_codes.contains(code)));
        }
        let allows = |purpose| {
            let listed = leaf.extensions.extended_key_usage;
            listed.is_none_or(|listed| Reader::new(listed).any(|one| one.content == purpose))
        };
        let (not_before, not_after) = validity(&certificates).into_inner();
        Ok(Self {
            for_server: allows(oid::SERVER_AUTH),
            for_client: allows(oid::CLIENT_AUTH),
            names: name::list(leaf.extensions.alt_names.unwrap_or_default()),
            not_before,
            not_after,
            chain,
            public_key,
            signature_codes,
            is_post_quantum,
        })
    }
}

impl<Key> Identity<Key> {
    /// The certificates to send.
    pub fn chain(&self) -> &Chain {
        &self.leaf.chain
    }

    /// The leaf's public key, as it was certified.
    pub fn public_key(&self) -> &PublicKey {
        &self.leaf.public_key
    }

    /// Whether the leaf covers `name`: an ASCII DNS name in any case, or a canonical address.
    pub fn is_for(&self, name: &str) -> bool {
        self.leaf.names.iter().any(|listed| name::covers(listed, name))
    }

    /// Whether the leaf's extended key usage, if it has one, lets it stand on that side.
    pub fn allows(&self, usage: Usage) -> bool {
        match usage {
            Usage::Server => self.leaf.for_server,
            Usage::Client => self.leaf.for_client,
            Usage::Both => self.leaf.for_server && self.leaf.for_client,
        }
    }

    /// The leaf's DNS names, IP addresses and URIs, in canonical form.
    pub fn names(&self) -> &[String] {
        &self.leaf.names
    }

    /// The TLS numbers of the signatures that a peer must check, each once.
    pub fn signature_codes(&self) -> &[u16] {
        &self.leaf.signature_codes
    }

    /// Whether the leaf's key and all those signatures resist a quantum computer.
    pub fn is_post_quantum(&self) -> bool {
        self.leaf.is_post_quantum
    }

    /// When the chain becomes valid, by the same certificates as [`Identity::not_after`].
    pub fn not_before(&self) -> SystemTime {
        time::system_time(self.leaf.not_before)
    }

    /// When the chain expires. Certificates at its end, above the leaf's issuer, do not count:
    /// they may be cross-certificates, which a peer that holds the newer root never reads.
    pub fn not_after(&self) -> SystemTime {
        time::system_time(self.leaf.not_after)
    }
}

impl<Key> fmt::Debug for Identity<Key> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Identity")
            .field("algorithm", &self.leaf.public_key.algorithm().info().name)
            .field("names", &self.leaf.names)
            .finish_non_exhaustive()
    }
}
