//! A certificate authority in which a root signs issuers, and one issuer at a time signs leaves.

mod challenge;
mod external;
mod folder;
mod former;
mod issued;
mod issuers;
mod leaves;
mod permitted;
mod profile;
mod publish;
mod records;
mod replace;
mod replicas;
mod request;
mod revoke;
mod rotate;
mod sign;
mod trust;

use std::{
    fmt, iter,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::SystemTime,
};

use kemtls_pki::{Chain, Error, ErrorKind, Identity, LoadOptions, PrivateKey, TrustStore};
use kemtls_traits::{Algorithms, KeyAlgorithm, SignatureAlgorithm};
use kemtls_util::{
    file::Overwrite,
    time::{self, DAY},
};
use kemtls_x509::certificate::{Certificate, KeyUsage};

pub use self::{
    challenge::{Binding, Challenge},
    issued::Issued,
    issuers::Issuer,
    permitted::Permitted,
    request::{Request, Terms},
    rotate::NewIssuer,
    sign::AcceptedCsr,
};
use self::{
    issuers::Issuers,
    profile::{Draft, Profile},
    rotate::encode_key,
};

const ROOT_LIFETIME: u64 = 20 * 365 * DAY;
const ISSUER_LIFETIME: u64 = 10 * 365 * DAY;

/// Certificates begin this many seconds early, for peers whose clocks are behind.
const BACKDATING: u64 = 60 * 60;

/// A root and an issuer, in memory or in a folder.
#[derive(Clone)]
pub struct Ca {
    /// The CA as it was made or opened. Each change that it has followed hangs on the one before,
    /// so what was borrowed from it stays valid.
    first: Arc<Inner>,
    /// Where issued certificates are recorded.
    folder: Option<Arc<PathBuf>>,
}

#[derive(Clone)]
struct Inner {
    issuers: Issuers,
    root_algorithm: KeyAlgorithm,
    /// Only a new CA has it: issuing does not need it, so it is never read back.
    root_key: Option<PrivateKey>,
    issuer: Identity,
    trust_store: TrustStore,
    algorithms: Algorithms,
    not_before: u64,
    not_after: u64,
    next: OnceLock<Box<Inner>>,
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
        Self::new_permitting(root, issuer, &Permitted::default(), algorithms)
    }

    /// As [`Ca::new_with`], with name constraints on the issuer.
    pub fn new_permitting(
        root: &'static SignatureAlgorithm,
        issuer: &'static SignatureAlgorithm,
        permitted: &Permitted,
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
        let profile = Profile::Issuer(&permitted.0);
        let issuer = certify(profile, &issuer_key, ISSUER_LIFETIME, Some(&parsed_root))?;
        let issuers = Issuers::new(Chain::from_der(&[&root]), Chain::from_der(&[&issuer]));
        let ca = Inner::new(issuers, Some(root_key), issuer_key, algorithms.into())?;
        Ok(Self { first: Arc::new(ca), folder: None })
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
        let folder = folder.as_ref();
        Ok(Self::in_folder(Inner::open(folder, options.into())?.into(), folder))
    }

    /// Writes a CA from [`Ca::new`] to a folder, and gives the same CA, recording there what it
    /// issues. Where it replaces another, that one's records are set aside, not deleted.
    ///
    /// If it fails or is killed, the folder holds the old CA with all its records, or the new one.
    pub fn save(&self, folder: impl AsRef<Path>, overwrite: Overwrite) -> Result<Self, Error> {
        self.save_keys(folder.as_ref(), overwrite, None)
    }

    /// As [`Ca::save`], with both keys under a passphrase, which [`Ca::open_with`] then needs.
    pub fn save_encrypted(
        &self,
        folder: impl AsRef<Path>,
        overwrite: Overwrite,
        passphrase: &[u8],
    ) -> Result<Self, Error> {
        self.save_keys(folder.as_ref(), overwrite, Some(passphrase))
    }

    fn save_keys(
        &self,
        folder: &Path,
        overwrite: Overwrite,
        passphrase: Option<&[u8]>,
    ) -> Result<Self, Error> {
        let ca = self.current();
        let root_key = ca.root_key.as_ref().ok_or(ErrorKind::InvalidRequest(
            "a CA that was opened from a folder cannot be saved; copy the folder",
        ))?;
        let (root_key, issuer_key) =
            (encode_key(root_key, passphrase)?, encode_key(ca.issuer.key(), passphrase)?);
        replace::write(folder, [&root_key, &issuer_key], &ca.issuers, overwrite)?;
        Ok(Self::in_folder(Arc::new(Inner { next: OnceLock::new(), ..ca.clone() }), folder))
    }

    /// The root's certificate alone: what peers trust.
    pub fn root(&self) -> &Chain {
        &self.current().issuers.root
    }

    /// The certificate that signs leaves and CRLs, and any CAs between it and the root.
    pub fn issuer(&self) -> &Chain {
        &self.current().issuers.current
    }

    /// A store that trusts this root and no other.
    pub fn trust_store(&self) -> TrustStore {
        self.current().trust_store.clone()
    }

    /// The algorithm of the root's key.
    pub fn root_algorithm(&self) -> KeyAlgorithm {
        self.current().root_algorithm
    }

    /// The algorithm that signs leaves.
    pub fn issuer_algorithm(&self) -> KeyAlgorithm {
        self.current().issuer.key().algorithm()
    }

    /// When the issuer or a CA above it expires, and with it all that it issued.
    pub fn not_after(&self) -> SystemTime {
        time::system_time(self.current().not_after)
    }

    /// Whether it is time for a new issuer: what is left is less than a leaf's default lifetime, or
    /// less than both a year and a third of the issuer's life.
    pub fn ends_soon(&self, now: SystemTime) -> bool {
        let ca = self.current();
        let third = ca.not_after.saturating_sub(ca.not_before) / 3;
        let notice = third.clamp(u64::from(Request::DEFAULT_DAYS) * DAY, 365 * DAY);
        ca.not_after.saturating_sub(time::seconds(now)) < notice
    }

    fn in_folder(first: Arc<Inner>, folder: &Path) -> Self {
        Self { first, folder: Some(Arc::new(folder.into())) }
    }

    fn generations(&self) -> impl Iterator<Item = &Inner> {
        iter::successors(Some(&*self.first), |ca| ca.next.get().map(|next| &**next))
    }

    fn current(&self) -> &Inner {
        self.generations().last().unwrap_or(&self.first)
    }
}

impl Inner {
    fn open(folder: &Path, options: LoadOptions<'_>) -> Result<Self, Error> {
        let (issuers, key) = folder::read(folder, options)?;
        let ca = Self::new(issuers, None, key, options).map_err(|error| error.in_file(folder))?;
        ca.check_path().map_err(|error| error.in_file(folder)).map(|()| ca)
    }

    fn new(
        issuers: Issuers,
        root_key: Option<PrivateKey>,
        issuer_key: PrivateKey,
        options: LoadOptions<'_>,
    ) -> Result<Self, Error> {
        let (path, root) = (issuers.path()?, issuers.root.leaf());
        Ok(Self {
            issuer: Identity::new_with(issuers.current.clone(), issuer_key, options.algorithms())?,
            root_algorithm: Certificate::parse(root)?.key_row(options.algorithms())?,
            trust_store: TrustStore::from_der([root], options)?,
            algorithms: options.algorithms().clone(),
            not_before: path.iter().map(|one| one.not_before).fold(0, u64::max),
            not_after: path.iter().map(|one| one.not_after).fold(u64::MAX, u64::min),
            next: OnceLock::new(),
            root_key,
            issuers,
        })
    }

    /// Checks that the parts belong together, or the CA would issue what no peer accepts.
    fn check_path(&self) -> Result<(), Error> {
        let path = self.issuers.path()?;
        if !path.iter().all(|one| one.is_ca() && one.allows(KeyUsage::KEY_CERT_SIGN)) {
            return Err(ErrorKind::InvalidCa("its root or issuer may not sign certificates").into());
        }
        for (below, above) in path.iter().zip(path.iter().skip(1)) {
            if !below.names_issuer(above) || !below.is_signed_by(above, &self.algorithms)? {
                return Err(ErrorKind::InvalidCa("its issuer was not signed by its root").into());
            }
        }
        Ok(())
    }

    /// Makes `next` the CA's state, unless another thread has just done the like.
    fn succeed(&self, next: Self) -> bool {
        self.next.set(Box::new(next)).is_ok()
    }

    fn not_valid(&self) -> Error {
        let [not_before, not_after] = [self.not_before, self.not_after].map(time::system_time);
        ErrorKind::CaNotValid { not_before, not_after }.into()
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
