//! Reads identities and revocation lists, and judges whether they are fit for use.

mod certificate;
mod client_certs;
mod crls;
mod feed;
mod fetched;
mod stored;
mod succession;

use std::{
    collections::{HashMap, HashSet},
    env,
    fs::File,
    hash::{DefaultHasher, Hash, Hasher},
    mem,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use kemtls::pki::{Crl, LoadOptions};

pub use self::feed::fetch_crls;
pub(crate) use self::{
    certificate::OwnCertificate, crls::Trust, feed::TIMEOUT as DOWNLOAD_TIMEOUT,
};
use self::{
    crls::{OwnIssuers, Stores},
    feed::Feed,
};
use crate::{
    Agent, Error,
    plan::{AcmePlan, CrlSource, CrlUrl},
};

/// Reads the files of a plan, and remembers what is in force to compare a reload with it.
pub(crate) struct Loader<'a> {
    pub(crate) options: LoadOptions<'a>,
    pub(crate) agent: Arc<dyn Agent>,
    pub(crate) key_log: Option<Arc<File>>,
    /// A check makes no file or folder: it may run as another user than the service.
    pub(crate) only_checks: bool,
    warnings: Vec<String>,
    /// `None` until the first set is in force.
    in_force: Option<Set>,
    loading: Set,
    vetted: Vetted,
    /// The lists of each URL, which outlive a reload.
    feeds: HashMap<CrlUrl, Feed>,
}

/// What was read for one listener.
#[derive(Clone, Default)]
pub(crate) struct Vetted {
    pub(crate) certificates: Vec<OwnCertificate>,
    pub(crate) trusts: Vec<Trust>,
}

/// What one reading of all the files gave.
#[derive(Default)]
struct Set {
    /// A hash of each chain and list.
    contents: HashSet<u64>,
    /// Our certificates, by the file of their chain.
    certificates: HashMap<PathBuf, OwnCertificate>,
    issuers: OwnIssuers,
    lists: HashMap<CrlSource, Vec<Crl>>,
    stores: Stores,
    /// The ACME settings that each folder is used with.
    acme: HashMap<PathBuf, AcmePlan>,
}

impl<'a> Loader<'a> {
    pub(crate) fn new(
        options: LoadOptions<'a>,
        agent: Arc<dyn Agent>,
        only_checks: bool,
    ) -> Result<Self, Error> {
        let (mut key_log, mut warnings) = (None, Vec::new());
        if let Some(path) = env::var_os("SSLKEYLOGFILE").filter(|path| !path.is_empty()) {
            let shown = path.display();
            if !only_checks {
                let file = File::options().mode(0o600).append(true).create(true).open(&path);
                key_log = Some(Arc::new(
                    file.map_err(Error::io(format!("write SSLKEYLOGFILE {shown}")))?,
                ));
            }
            warnings.push(format!("traffic secrets are written to {shown} (SSLKEYLOGFILE)"));
        }
        Ok(Self {
            options,
            agent,
            key_log,
            only_checks,
            warnings,
            in_force: None,
            loading: Set::default(),
            vetted: Vetted::default(),
            feeds: HashMap::new(),
        })
    }

    pub(crate) fn take_warnings(&mut self) -> Vec<String> {
        mem::take(&mut self.warnings)
    }

    /// Notes that what was read since the last commit is in force.
    pub(crate) fn commit(&mut self) {
        self.in_force = Some(mem::take(&mut self.loading));
        self.prune_feeds();
    }

    /// Forgets what was read since the last commit, which will not be used.
    pub(crate) fn discard(&mut self) {
        (self.loading, self.vetted, self.warnings) = Default::default();
        self.prune_feeds();
    }

    /// The certificates and the roots that were read since the last call.
    pub(crate) fn take_vetted(&mut self) -> Vetted {
        mem::take(&mut self.vetted)
    }

    /// Notes a chain or a CRL by its hash. A faulty one gets only a warning at the start, since
    /// peers that pin a key can still connect. In a reload, a faulty one that is new is refused.
    fn admit(&mut self, content: u64, fault: Option<String>) -> Result<(), Error> {
        self.loading.contents.insert(content);
        let is_new = self.in_force.as_ref().is_some_and(|set| !set.contents.contains(&content));
        match fault {
            Some(fault) if is_new => return Err(Error::Failed(fault)),
            fault => self.warnings.extend(fault),
        }
        Ok(())
    }
}

/// Refuses a path that is no folder and could not be made one. `role` says what it is to be.
pub(crate) fn check_folder(folder: &Path, role: &str) -> Result<(), Error> {
    match folder.ancestors().find(|path| path.symlink_metadata().is_ok()) {
        Some(found) if !found.is_dir() => {
            let (folder, found) = (folder.display(), found.display());
            Err(Error::Failed(format!("cannot use {folder} as {role}: {found} is not a folder")))
        }
        _ => Ok(()),
    }
}

fn digest(content: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    content.hash(&mut hasher);
    hasher.finish()
}
