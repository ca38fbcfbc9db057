//! A certificate authority of two levels: a root that signs once, and an issuer that signs leaves.

mod challenge;
mod folder;
mod issued;
mod profile;
mod publish;
mod records;
mod replace;
mod replicas;
mod request;
mod revoke;
mod sign;
mod trust;

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use kemtls_pki::{
    Chain, Error, ErrorKind, Identity, LoadOptions, PrivateKey, PublicKey, TrustStore,
};
use kemtls_traits::{Algorithms, KeyAlgorithm, SecretBytes, SignatureAlgorithm};
use kemtls_util::{
    file::Overwrite,
    time::{self, DAY},
};
use kemtls_x509::certificate::{Certificate, KeyUsage, MAX_CERTIFICATE_LEN};

use self::profile::{Draft, Profile};
pub use self::{
    challenge::{Binding, Challenge},
    issued::Issued,
    request::{Request, Terms},
    sign::AcceptedCsr,
};
use crate::{csr::refusal, subject};

const ROOT_LIFETIME: u64 = 20 * 365 * DAY;
const ISSUER_LIFETIME: u64 = 10 * 365 * DAY;

/// Certificates begin this many seconds early, for peers whose clocks are behind.
const BACKDATING: u64 = 60 * 60;

/// A root and an issuer, in memory or in a folder.
#[derive(Clone)]
pub struct Ca {
    inner: Arc<Inner>,
    /// Where issued certificates are recorded.
    folder: Option<Arc<PathBuf>>,
}

struct Inner {
    root: Chain,
    root_algorithm: KeyAlgorithm,
    /// Only a new CA has it: issuing does not need it, so it is never read back.
    root_key: Option<PrivateKey>,
    issuer: Identity,
    trust_store: TrustStore,
    algorithms: Algorithms,
    not_before: u64,
    not_after: u64,
}

impl Ca {
    /// Makes a CA in memory.
    pub fn new(
        root: &'static SignatureAlgorithm,
        issuer: &'static SignatureAlgorithm,
    ) -> Result<Self, Error> {
        Self::new_with(root, issuer, &kemtls_crypto::ALGORITHMS)
    }

    /// As [`Ca::new`], with another table, which [`Ca::trust_store`] gets too.
    pub fn new_with(
        root: &'static SignatureAlgorithm,
        issuer: &'static SignatureAlgorithm,
        algorithms: &Algorithms,
    ) -> Result<Self, Error> {
        let now = time::seconds(SystemTime::now());
        let root_key = PrivateKey::generate(KeyAlgorithm::Signature(root))?;
        let issuer_key = PrivateKey::generate(KeyAlgorithm::Signature(issuer))?;
        let certify = |profile, key: &PrivateKey, lifetime, issuer| {
            let (not_before, not_after) = (now.saturating_sub(BACKDATING), now + lifetime);
            Draft { profile, key: &key.public_key(), not_before, not_after }.sign(issuer, &root_key)
        };
        let root = certify(Profile::Root, &root_key, ROOT_LIFETIME, None)?;
        let parsed_root = Certificate::parse(&root)?;
        let issuer = certify(Profile::Issuer, &issuer_key, ISSUER_LIFETIME, Some(&parsed_root))?;
        let issuer = Identity::new_with(Chain::from_der(&[&issuer]), issuer_key, algorithms)?;
        let inner =
            Inner::new(Chain::from_der(&[&root]), Some(root_key), issuer, algorithms.into())?;
        Ok(Self { inner: Arc::new(inner), folder: None })
    }

    /// Opens a CA's folder. The root's key need not be there.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open_with(folder, LoadOptions::default())
    }

    /// As [`Ca::open`], with another table or other limits.
    pub fn open_with<'a>(
        folder: impl AsRef<Path>,
        options: impl Into<LoadOptions<'a>>,
    ) -> Result<Self, Error> {
        let (folder, options) = (folder.as_ref(), options.into());
        let (root, issuer) = folder::read(folder, options)?;
        let inner =
            Inner::new(root, None, issuer, options).map_err(|error| error.in_file(folder))?;
        Ok(Self { inner: Arc::new(inner), folder: Some(Arc::new(folder.into())) })
    }

    /// Writes a CA from [`Ca::new`] to a folder, and gives the same CA, recording there what it
    /// issues. Where it replaces another, that one's records are set aside, not deleted.
    ///
    /// If it fails or is killed, the folder holds the old CA with all its records, or the new one.
    pub fn save(&self, folder: impl AsRef<Path>, overwrite: Overwrite) -> Result<Self, Error> {
        self.save_keys(folder.as_ref(), overwrite, |key| Ok(key.to_pem()))
    }

    /// As [`Ca::save`], with both keys under a passphrase, which [`Ca::open_with`] then needs.
    pub fn save_encrypted(
        &self,
        folder: impl AsRef<Path>,
        overwrite: Overwrite,
        passphrase: &[u8],
    ) -> Result<Self, Error> {
        self.save_keys(folder.as_ref(), overwrite, |key| key.to_encrypted_pem(passphrase))
    }

    fn save_keys(
        &self,
        folder: &Path,
        overwrite: Overwrite,
        encode: impl Fn(&PrivateKey) -> Result<SecretBytes, Error>,
    ) -> Result<Self, Error> {
        let root_key = self.inner.root_key.as_ref().ok_or(ErrorKind::InvalidRequest(
            "a CA that was opened from a folder cannot be saved; copy the folder",
        ))?;
        let (root_key, issuer_key) = (encode(root_key)?, encode(self.inner.issuer.key())?);
        replace::write(folder, [&root_key, &issuer_key], [self.root(), self.issuer()], overwrite)?;
        Ok(Self { inner: self.inner.clone(), folder: Some(Arc::new(folder.into())) })
    }

    /// The root's certificate alone: what peers trust.
    pub fn root(&self) -> &Chain {
        &self.inner.root
    }

    /// The certificate that signs leaves and CRLs.
    pub fn issuer(&self) -> &Chain {
        self.inner.issuer.chain()
    }

    /// A store that trusts this root and no other.
    pub fn trust_store(&self) -> TrustStore {
        self.inner.trust_store.clone()
    }

    /// The algorithm of the root's key.
    pub fn root_algorithm(&self) -> KeyAlgorithm {
        self.inner.root_algorithm
    }

    /// The algorithm that signs leaves.
    pub fn issuer_algorithm(&self) -> KeyAlgorithm {
        self.inner.issuer.key().algorithm()
    }

    /// When the CA expires, and with it all that it issued.
    pub fn not_after(&self) -> SystemTime {
        time::system_time(self.inner.not_after)
    }

    /// Makes a key and certifies it. A CA with a folder has recorded the certificate durably by
    /// the time that this returns.
    pub fn issue(&self, request: &Request) -> Result<Identity, Error> {
        let names = subject::canonical_names(&request.names)?;
        self.check_terms(&request.terms)?;
        let key = PrivateKey::generate(request.algorithm)?;
        let leaf = self.certify(&key.public_key(), &names, &request.terms)?;
        Identity::new_with(self.chain_of(&leaf), key, &self.inner.algorithms)
    }

    /// Whether it could issue now on these terms, so that a service can refuse to start if not.
    pub fn check_terms(&self, terms: &Terms) -> Result<(), Error> {
        terms.check()?;
        let ca = &*self.inner;
        if !(ca.not_before..ca.not_after).contains(&time::seconds(SystemTime::now())) {
            return Err(self.not_valid());
        }
        Ok(())
    }

    fn not_valid(&self) -> Error {
        let (not_before, not_after) = (time::system_time(self.inner.not_before), self.not_after());
        ErrorKind::CaNotValid { not_before, not_after }.into()
    }

    /// Signs and records a leaf. Its two callers have made the key, or seen possession shown.
    fn certify(&self, key: &PublicKey, names: &[String], terms: &Terms) -> Result<Vec<u8>, Error> {
        let (ca, now) = (&*self.inner, time::seconds(SystemTime::now()));
        let draft = Draft {
            profile: Profile::Leaf { names, terms },
            key,
            not_before: now.saturating_sub(BACKDATING).max(ca.not_before),
            not_after: (now + u64::from(terms.days) * DAY).min(ca.not_after),
        };
        let leaf = draft.sign(Some(&Certificate::parse(self.issuer().leaf())?), ca.issuer.key())?;
        let is_kem = matches!(key.algorithm(), KeyAlgorithm::Kem(_));
        let size = leaf.len() - if is_kem { key.key().len() } else { 0 };
        if size > MAX_CERTIFICATE_LEN {
            return Err(refusal(format_args!(
                "with these names the certificate has {size} bytes, and at most \
                 {MAX_CERTIFICATE_LEN} can be validated"
            )));
        }
        if self.folder.is_some() {
            let certificate = Certificate::parse(&leaf)?;
            self.write_records(|folder| records::add_certificate(folder, &certificate))?;
        }
        Ok(leaf)
    }

    fn chain_of(&self, leaf: &[u8]) -> Chain {
        Chain::from_der(&[leaf].into_iter().chain(self.issuer().certificates()).collect::<Vec<_>>())
    }
}

impl Inner {
    /// Checks that the parts belong together, or the CA would issue what no peer accepts.
    fn new(
        root: Chain,
        root_key: Option<PrivateKey>,
        issuer: Identity,
        options: LoadOptions<'_>,
    ) -> Result<Self, Error> {
        let mut path = Certificate::parse_all(issuer.chain().certificates())?;
        path.push(Certificate::parse(root.leaf())?);
        if !path.iter().all(|one| one.is_ca() && one.allows(KeyUsage::KEY_CERT_SIGN)) {
            return Err(ErrorKind::InvalidCa("its root or issuer may not sign certificates").into());
        }
        for (below, above) in path.iter().zip(path.iter().skip(1)) {
            if !below.names_issuer(above) || !below.is_signed_by(above, options.algorithms())? {
                return Err(ErrorKind::InvalidCa("its issuer was not signed by its root").into());
            }
        }
        let parsed_root = Certificate::parse(root.leaf())?;
        Ok(Self {
            root_algorithm: parsed_root.key_row(options.algorithms())?,
            trust_store: TrustStore::from_der([root.leaf()], options)?,
            algorithms: options.algorithms().clone(),
            not_before: path.iter().map(|one| one.not_before).fold(0, u64::max),
            not_after: path.iter().map(|one| one.not_after).fold(u64::MAX, u64::min),
            root,
            root_key,
            issuer,
        })
    }
}

impl fmt::Debug for Ca {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ca")
            .field("root", &self.root_algorithm().info().name)
            .field("issuer", &self.issuer_algorithm().info().name)
            .field("folder", &self.folder)
            .finish_non_exhaustive()
    }
}
