//! Reads identities and revocation lists, and judges whether they are fit for use.

mod certificate;
mod crls;

use std::{
    collections::{HashMap, HashSet},
    env,
    fs::File,
    hash::{DefaultHasher, Hash, Hasher},
    mem,
    os::unix::fs::OpenOptionsExt,
    path::PathBuf,
    sync::Arc,
};

use kemtls::pki::{Crl, LoadOptions};

use self::crls::{OwnIssuers, Stores};
pub(crate) use self::{certificate::OwnCertificate, crls::Trust};
use crate::Error;

/// Reads the files of a plan, and remembers what is in force to compare a reload with it.
pub(crate) struct Loader<'a> {
    pub(crate) options: LoadOptions<'a>,
    pub(crate) key_log: Option<Arc<File>>,
    /// A check makes no file or folder: it may run as another user than the service.
    pub(crate) only_checks: bool,
    warnings: Vec<String>,
    /// `None` until the first set is in force.
    in_force: Option<Set>,
    loading: Set,
    vetted: Vetted,
}

/// What was read for one listener.
#[derive(Default)]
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
    lists: HashMap<PathBuf, Vec<Crl>>,
    stores: Stores,
}

impl<'a> Loader<'a> {
    pub(crate) fn new(options: LoadOptions<'a>, only_checks: bool) -> Result<Self, Error> {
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
            key_log,
            only_checks,
            warnings,
            in_force: None,
            loading: Set::default(),
            vetted: Vetted::default(),
        })
    }

    pub(crate) fn take_warnings(&mut self) -> Vec<String> {
        mem::take(&mut self.warnings)
    }

    /// Notes that what was read since the last commit is in force.
    pub(crate) fn commit(&mut self) {
        self.in_force = Some(mem::take(&mut self.loading));
    }

    /// Forgets what was read since the last commit, which will not be used.
    pub(crate) fn discard(&mut self) {
        (self.loading, self.vetted, self.warnings) = Default::default();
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

fn digest(content: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    content.hash(&mut hasher);
    hasher.finish()
}
