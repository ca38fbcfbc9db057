//! The files of one certificate.

use std::{
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
};

use kemtls::{ALGORITHMS, Identity};
use kemtls_pki::{
    Access, AtomicFile, CertificateSummary, Chain, ErrorKind, LoadOptions, Overwrite, PrivateKey,
    read_text,
};
use serde_json::{Map, Value, json};

use super::{Method, Obtained, Plan, pair::Pair};
use crate::{Error, jose::AccountKey};

const PLAN: &str = ".acme.json";

/// Raise it when a plan may hold what an earlier release would not understand.
const VERSION: i64 = 1;

/// `PREFIX.key`, `PREFIX.pem`, the plan in `PREFIX.acme.json`, and `PREFIX.account.key`.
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
        let named =
            ["", PLAN, ".pem", ".key"].into_iter().filter_map(|ending| without(path, ending));
        let mut found: Vec<_> = named.filter(|files| files.plan().is_file()).take(1).collect();
        if found.is_empty() && path.is_dir() {
            for entry in fs::read_dir(path).map_err(Error::file("read", path))? {
                found.extend(without(&entry.map_err(Error::file("read", path))?.path(), PLAN));
            }
            found.sort_by(|a, b| a.prefix.cmp(&b.prefix));
        }
        if found.is_empty() {
            let cause = std::io::Error::other(format!(
                "there is no *{PLAN}; `kemtls acme order` writes one"
            ));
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

    /// Keeps other runs out, and clears up after one that was killed.
    pub(super) fn lock(&self, load: LoadOptions<'_>) -> Result<File, Error> {
        // Neither the lock nor the clearing up is for the files of a later release.
        if let Err(newer @ Error::Newer { .. }) = self.load_plan(load) {
            return Err(newer);
        }
        let path = self.hidden(".lock");
        let file = File::options()
            .append(true)
            .create(true)
            .open(&path)
            .map_err(Error::file("write beside", &self.certificate()))?;
        file.try_lock()
            .map_err(|error| match error {
                TryLockError::WouldBlock => std::io::Error::other("another run is at work on it"),
                TryLockError::Error(cause) => cause,
            })
            .map_err(Error::file("lock", &self.certificate()))?;
        self.pair().settle()?;
        Ok(file)
    }

    pub(super) fn open(&self, load: LoadOptions<'_>) -> Result<(Plan, File), Error> {
        // A mistyped prefix gets no lock file.
        fs::metadata(self.plan()).map_err(Error::file("read", &self.plan()))?;
        let lock = self.lock(load)?;
        Ok((self.load_plan(load)?, lock))
    }

    /// Refuses before the CA is asked, so that no certificate is issued in vain.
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
        let own_key = self.with(".key");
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

    pub(super) fn save_plan(&self, plan: &Plan) -> Result<(), Error> {
        let plan =
            serde_json::to_value(plan).map_err(|error| Error::Settings(error.to_string()))?;
        let mut members = Map::from_iter([("version".into(), json!(VERSION))]);
        members.extend(plan.as_object().cloned().unwrap_or_default());
        let file = AtomicFile::create(self.plan(), Access::Public, Overwrite::Yes)?;
        Ok(file.commit(format!("{:#}\n", Value::Object(members)).as_bytes())?)
    }

    pub(super) fn account_key(
        &self,
        plan: &Plan,
        may_create: bool,
        load: LoadOptions<'_>,
    ) -> Result<AccountKey, Error> {
        let path = plan.account_key.clone().unwrap_or_else(|| self.with(".account.key"));
        if may_create && !path.exists() {
            let algorithm =
                ALGORITHMS.key_algorithm(AccountKey::ALGORITHM).map_err(kemtls::Error::from)?;
            let pem = PrivateKey::generate(algorithm)?.to_pem();
            match AtomicFile::create(&path, Access::Private, Overwrite::No)
                .and_then(|file| file.commit(&pem))
            {
                // Orders that share the key may race for it, and all take the winner's.
                Err(error) if !matches!(error.kind(), ErrorKind::Exists) => {
                    return Err(error.into());
                }
                _ => {}
            }
        }
        AccountKey::new(&PrivateKey::load_with(&path, load)?, &path)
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
        let fits = plan.names.iter().all(|name| identity.names().contains(name))
            && identity.names().len() == plan.names.len()
            && (plan.key.is_some()
                || ALGORITHMS
                    .key_algorithm(&plan.algorithm)
                    .is_ok_and(|planned| planned.info().name == algorithm));
        let leaf = identity.chain().certificates().next().filter(|_| fits);
        Ok(leaf.map(CertificateSummary::from_der).transpose()?)
    }

    pub(super) fn install(
        &self,
        plan: &Plan,
        identity: Identity,
        warnings: Vec<String>,
    ) -> Result<Obtained, Error> {
        let chain = identity.chain().to_pem();
        match plan.key {
            Some(_) => AtomicFile::create(self.certificate(), Access::Public, Overwrite::Yes)?
                .commit(chain.as_bytes())?,
            None => self.pair().replace(&identity.key().to_pem(), chain.as_bytes())?,
        }
        Ok(Obtained { identity, key: self.key(plan), warnings })
    }

    /// What a renewal needs must not be among what an order writes.
    fn check_apart(&self, plan: &Plan) -> Result<(), Error> {
        let written = [self.with(".key"), self.certificate(), self.plan()].map(|path| place(&path));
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

    fn load_plan(&self, load: LoadOptions<'_>) -> Result<Plan, Error> {
        let path = self.plan();
        let wrong = |why: String| Error::file("read", &path)(std::io::Error::other(why));
        let members = serde_json::from_str::<Map<_, _>>(&read_text(&path, load)?);
        let mut members = members.map_err(|error| wrong(error.to_string()))?;
        match members.remove("version").and_then(|version| version.as_i64()) {
            Some(found) if found > VERSION => {
                Err(Error::Newer { what: path.display().to_string(), found, known: VERSION })
            }
            Some(VERSION) => {
                let plan = serde_json::from_value::<Plan>(members.into())
                    .map_err(|error| wrong(error.to_string()))?;
                plan.checked().map_err(|error| wrong(error.to_string()))
            }
            _ => Err(wrong(format!("it needs \"version\": {VERSION}"))),
        }
    }

    fn key(&self, plan: &Plan) -> PathBuf {
        plan.key.clone().unwrap_or_else(|| self.with(".key"))
    }

    fn pair(&self) -> Pair {
        Pair {
            key: self.with(".key"),
            certificate: self.certificate(),
            stage: self.hidden(".stage"),
        }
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

/// One spelling of a file, which need not exist yet.
fn place(path: &Path) -> PathBuf {
    let in_folder = || {
        let path = std::path::absolute(path).ok()?;
        Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
    };
    path.canonicalize().ok().or_else(in_folder).unwrap_or_else(|| path.into())
}
