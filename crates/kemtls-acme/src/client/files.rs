//! The files of one certificate.

use std::{
    fs::{self, File, TryLockError},
    io,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use kemtls::{ALGORITHMS, Identity};
use kemtls_pki::{CertificateSummary, Chain, ErrorKind, LoadOptions, PrivateKey};
use kemtls_util::file::{self, Access, AtomicFile, FileSet, Overwrite};
use rustix::fs::OFlags;

use super::{
    Client, Method, Plan, encryption,
    pending::Record,
    stored::{self, Stored},
};
use crate::{Error, jose::AccountKey};

const PLAN: &str = ".acme.json";
const PENDING: &str = ".pending.json";

/// `PREFIX.key`, `PREFIX.pem`, the plan in `PREFIX.acme.json`, and `PREFIX.account.key`; while
/// an order is unfinished, also `PREFIX.pending.json`.
#[derive(Clone, Debug)]
pub struct Files {
    prefix: PathBuf,
}

impl Files {
    /// The files that begin with `prefix`.
    pub fn new(prefix: impl Into<PathBuf>) -> Self {
        Self { prefix: prefix.into() }
    }

    /// What `path` means: a prefix, one of its files, or a folder with any number of plans.
    pub fn find(path: &Path) -> Result<Vec<Self>, Error> {
        let without = |path: &Path, ending| Some(Self::new(path.to_str()?.strip_suffix(ending)?));
        let endings = ["", PLAN, PENDING, ".pem", ".key"];
        let named = endings.into_iter().filter_map(|ending| without(path, ending));
        let has_plan = |files: &Self| files.plan().is_file() || files.pending().is_file();
        let mut found: Vec<_> = named.filter(has_plan).take(1).collect();
        if found.is_empty() && path.is_dir() {
            for entry in fs::read_dir(path).map_err(Error::file("read", path))? {
                let file = entry.map_err(Error::file("read", path))?.path();
                found.extend(without(&file, PLAN).or_else(|| without(&file, PENDING)));
            }
            found.sort_by(|a, b| a.prefix.cmp(&b.prefix));
            found.dedup_by(|a, b| a.prefix == b.prefix);
        }
        if found.is_empty() {
            let cause =
                io::Error::other(format!("there is no *{PLAN}; `kemtls acme order` writes one"));
            return Err(Error::file("find a certificate at", path)(cause));
        }
        Ok(found)
    }

    /// The certificate with its issuers.
    pub fn certificate(&self) -> PathBuf {
        self.with(".pem")
    }

    /// What a renewal needs to know.
    pub fn plan(&self) -> PathBuf {
        self.with(PLAN)
    }

    pub(super) fn key(&self, plan: &Plan) -> PathBuf {
        plan.key.clone().unwrap_or_else(|| self.own_key())
    }

    /// The key, unless the plan names another.
    pub(super) fn own_key(&self) -> PathBuf {
        self.with(".key")
    }

    pub(super) fn account_key_path(&self, plan: &Plan) -> PathBuf {
        plan.account_key.clone().unwrap_or_else(|| self.with(".account.key"))
    }

    pub(super) fn pending(&self) -> PathBuf {
        self.with(PENDING)
    }

    /// The answers that are published.
    pub(super) fn journal(&self) -> PathBuf {
        self.hidden(".answers.json")
    }

    /// The last certificate that needs no hook, while the hook may be owed for a later one.
    pub(super) fn in_use(&self) -> PathBuf {
        self.hidden(".hook.json")
    }

    pub(super) fn refuse_newer(&self, load: LoadOptions<'_>) -> Result<(), Error> {
        match self.load_plan(load) {
            Err(newer @ Error::Newer { .. }) => Err(newer),
            _ => Ok(()),
        }
    }

    /// Removes the certificate with its key and its plan. The account's key stays.
    pub(super) fn remove(&self) -> Result<(), Error> {
        let files = [self.certificate(), self.own_key(), self.pending(), self.plan()];
        files.iter().try_for_each(|file| stored::remove(file))
    }

    /// Keeps other runs out, and clears up after one that was killed.
    pub(super) fn lock(&self, load: LoadOptions<'_>) -> Result<File, Error> {
        // Neither the lock nor the clearing up is for the files of a later release.
        self.refuse_newer(load)?;
        let certificate = self.certificate();
        let file = try_lock(&self.hidden(".lock"))
            .map_err(Error::file("write beside", &certificate))?
            .ok_or_else(|| io::Error::other("another run is at work on it"))
            .map_err(Error::file("lock", &certificate))?;
        self.clear_stage().map_err(Error::file("clear up", &self.hidden(".stage")))?;
        FileSet::settle([
            (&*self.own_key(), Access::Private),
            (&*self.certificate(), Access::Public),
        ])?;
        for secret in [self.pending(), self.with(".account.key")] {
            FileSet::settle([(&*secret, Access::Private)])?;
        }
        Ok(file)
    }

    pub(super) fn open(&self, load: LoadOptions<'_>) -> Result<(Plan, File), Error> {
        // A mistyped prefix gets no lock file.
        if !self.pending().exists() {
            fs::metadata(self.plan()).map_err(Error::file("read", &self.plan()))?;
        }
        let lock = self.lock(load)?;
        Ok((self.load_plan(load)?, lock))
    }

    /// Checks that an order may write its files. This comes before the CA is asked, so that no
    /// certificate is issued in vain.
    pub(super) fn check_free(&self, plan: &Plan, overwrite: Overwrite) -> Result<(), Error> {
        // Whoever forces a leaf to be replaced does not mean to lose a CA.
        let is_ca = |der| CertificateSummary::from_der(der).is_ok_and(|first| first.is_ca);
        let existing =
            self.certificate().is_file().then(|| Chain::load(self.certificate()).ok()).flatten();
        if existing.as_ref().and_then(|chain| chain.certificates().next()).is_some_and(is_ca) {
            return Err(Error::Settings(format!(
                "{} is a CA's own certificate",
                self.certificate().display()
            )));
        }
        self.check_apart(plan)?;
        let own_key = self.own_key();
        let is_own = |key: &PathBuf| key.canonicalize().ok() == own_key.canonicalize().ok();
        match &plan.key {
            None => drop(AtomicFile::create(&own_key, Access::Private, overwrite)?),
            Some(key) if own_key.exists() && !is_own(key) => {
                let (own_key, key) = (own_key.display(), key.display());
                return Err(Error::Settings(format!(
                    "{own_key} would not match a certificate for {key}: move it away"
                )));
            }
            Some(_) => {}
        }
        for path in [self.certificate(), self.plan()] {
            AtomicFile::create(path, Access::Public, overwrite)?;
        }
        Ok(())
    }

    pub(super) fn account_key(
        &self,
        plan: &Plan,
        may_create: bool,
        client: &Client<'_>,
    ) -> Result<AccountKey, Error> {
        let path = self.account_key_path(plan);
        if may_create && !path.exists() {
            let algorithm =
                ALGORITHMS.key_algorithm(AccountKey::ALGORITHM).map_err(kemtls::Error::from)?;
            let passphrase = encryption::given(client)?;
            let pem = encryption::encode(&PrivateKey::generate(algorithm)?, passphrase.as_deref())?;
            match AtomicFile::create(&path, Access::Private, Overwrite::No)
                .and_then(|file| file.commit(&pem))
            {
                // Orders that share the key may race for it, and all take the winner's.
                Ok(()) | Err(file::Error::Exists(_)) => {}
                Err(error) => return Err(error.into()),
            }
        }
        AccountKey::new(&PrivateKey::load_with(&path, client.load)?, &path)
    }

    /// The leaf, if there is one that has its key and is what the plan asks for.
    pub(super) fn current(
        &self,
        plan: &Plan,
        load: LoadOptions<'_>,
    ) -> Result<Option<CertificateSummary>, Error> {
        let (certificate, key) = (self.certificate(), self.key(plan));
        if !certificate.exists() || !key.exists() {
            return Ok(None);
        }
        let identity = match Identity::load_with(certificate, key, load) {
            Err(error) if matches!(error.kind(), ErrorKind::KeyMismatch { .. }) => return Ok(None),
            loaded => loaded?,
        };
        let algorithm = identity.key().algorithm().info().name;
        // A CA may add names of its own. A server notices by itself when one leaves its plan.
        let may_stay = |name: &String| {
            plan.names.contains(name)
                || kemtls_x509::uri::is_uri(name)
                || matches!(plan.solver, super::Solver::TlsAlpn(_))
        };
        let fits = plan.names.iter().all(|name| identity.names().contains(name))
            && identity.names().iter().all(may_stay)
            && (plan.key.is_some()
                || ALGORITHMS
                    .key_algorithm(&plan.algorithm)
                    .is_ok_and(|planned| planned.info().name == algorithm));
        let leaf = identity.chain().certificates().next().filter(|_| fits);
        Ok(leaf.map(CertificateSummary::from_der).transpose()?)
    }

    /// Whether this is the certificate that is installed.
    pub(super) fn holds(&self, identity: &Identity, load: LoadOptions<'_>) -> bool {
        let installed = Chain::load_with(self.certificate(), load);
        installed.is_ok_and(|chain| {
            chain.certificates().next() == identity.chain().certificates().next()
        })
    }

    /// Writes the chain, and a new key in the same step if there is one.
    pub(super) fn install(&self, chain: &Chain, new_key: Option<&[u8]>) -> Result<(), Error> {
        let (key, certificate, chain) = (self.own_key(), self.certificate(), chain.to_pem());
        let committed = match new_key {
            Some(pem) => {
                let pair = [(&*key, Access::Private), (&*certificate, Access::Public)];
                FileSet::create(pair, Overwrite::Yes)?.commit([pem, chain.as_bytes()])
            }
            None => AtomicFile::create(certificate, Access::Public, Overwrite::Yes)?
                .commit(chain.as_bytes()),
        };
        Ok(committed?)
    }

    /// Refuses a plan whose order would overwrite a file that a renewal needs.
    fn check_apart(&self, plan: &Plan) -> Result<(), Error> {
        let written = [self.own_key(), self.certificate(), self.plan(), self.pending()]
            .map(|path| place(&path));
        let [own_key, ..] = &written;
        let mut needed: Vec<_> = plan.ca.iter().chain(&plan.account_key).collect();
        needed.extend(plan.key.iter().filter(|key| place(key) != *own_key));
        if let Method::Statement { certificate, key } = &plan.method {
            needed.extend([certificate, key]);
        }
        match needed.into_iter().find(|path| written.contains(&place(path))) {
            Some(path) => Err(Error::Settings(format!(
                "{} is needed at each renewal, and would be replaced: choose another prefix",
                path.display()
            ))),
            None => Ok(()),
        }
    }

    /// Reads the plan. While a first order is unfinished, only that order's file has it.
    fn load_plan(&self, load: LoadOptions<'_>) -> Result<Plan, Error> {
        let (path, plan) = match (self.plan(), self.pending()) {
            (plan, pending) if !plan.exists() && pending.exists() => {
                (pending.clone(), Record::load(&pending, load)?.plan.clone())
            }
            (plan, _) => (plan.clone(), Plan::load(&plan, load)?),
        };
        plan.checked().map_err(|error| stored::unreadable(&path, error))
    }

    /// Release 0.1 switched a pair by links through `.PREFIX.stage/current`. If it was killed, the
    /// names may still be such links, and the folder holds a key.
    fn clear_stage(&self) -> io::Result<()> {
        let stage = self.hidden(".stage");
        if !stage.symlink_metadata().is_ok_and(|stage| stage.is_dir()) {
            return Ok(());
        }
        for name in ["key", "pem"] {
            let (path, file) = (self.with(&format!(".{name}")), stage.join("current").join(name));
            if path.read_link().is_ok_and(|target| path.with_file_name(target) == file) {
                if file.try_exists()? { fs::rename(file, path)? } else { fs::remove_file(path)? }
            }
        }
        fs::remove_dir_all(stage)
    }

    fn with(&self, ending: &str) -> PathBuf {
        let mut path = self.prefix.clone().into_os_string();
        path.push(ending);
        path.into()
    }

    fn hidden(&self, ending: &str) -> PathBuf {
        let mut name = std::ffi::OsString::from(".");
        name.push(self.with(ending).file_name().unwrap_or_default());
        self.prefix.with_file_name(name)
    }
}

/// Takes a lock that lasts until the file is closed. Gives `None` if another process has it.
pub(super) fn try_lock(path: &Path) -> io::Result<Option<File>> {
    let no_links = OFlags::NOFOLLOW.bits().cast_signed();
    let file = File::options().append(true).create(true).custom_flags(no_links).open(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(cause)) => Err(cause),
    }
}

/// One spelling of a file, which need not exist yet.
fn place(path: &Path) -> PathBuf {
    let in_folder = || {
        let path = std::path::absolute(path).ok()?;
        Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
    };
    path.canonicalize().ok().or_else(in_folder).unwrap_or_else(|| path.into())
}
