//! Reads identities and revocation lists, and judges whether they are fit for use.

use std::{
    collections::HashSet,
    env,
    fs::File,
    hash::{DefaultHasher, Hash, Hasher},
    mem,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use kemtls::{
    Identity, TrustStore,
    pki::{Crl, LoadOptions, Usage, format_time},
};

use crate::{
    Error,
    file::Origin,
    succession::{chain_problem, crl_problem},
};

pub(crate) struct Loader<'a> {
    pub(crate) options: LoadOptions<'a>,
    pub(crate) key_log: Option<Arc<File>>,
    /// A check makes no file or folder: it may run as another user than the service.
    pub(crate) only_checks: bool,
    warnings: Vec<String>,
    /// `None` until the first set is in force.
    in_force: Option<Set>,
    loading: Set,
}

/// What one reading of all the files gave.
#[derive(Default)]
struct Set {
    /// A hash of each chain and list.
    contents: HashSet<u64>,
    /// Each with the file of its chain.
    identities: Vec<(PathBuf, Identity)>,
    /// Each with the files of its lists.
    stores: Vec<(Vec<PathBuf>, TrustStore)>,
}

impl<'a> Loader<'a> {
    pub(crate) fn new(options: LoadOptions<'a>, only_checks: bool) -> Result<Self, Error> {
        let (mut key_log, mut warnings) = (None, Vec::new());
        if let Some(path) = env::var_os("SSLKEYLOGFILE").filter(|path| !path.is_empty()) {
            let shown = path.display();
            if !only_checks {
                let file = File::options().mode(0o600).append(true).create(true).open(&path);
                key_log = Some(Arc::new(file.map_err(|error| {
                    Error::Failed(format!("cannot write SSLKEYLOGFILE {shown}: {error}"))
                })?));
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
        })
    }

    pub(crate) fn take_warnings(&mut self) -> Vec<String> {
        mem::take(&mut self.warnings)
    }

    /// What was read since the last call is now in force.
    pub(crate) fn commit(&mut self) {
        self.in_force = Some(mem::take(&mut self.loading));
    }

    /// What was read since the last call will not be used.
    pub(crate) fn discard(&mut self) {
        (self.loading, self.warnings) = Default::default();
    }

    /// When the first of the lists read since the last commit goes stale.
    pub(crate) fn first_stale_crl(&self) -> Option<SystemTime> {
        let lists = self.loading.stores.iter().flat_map(|(_, store)| store.crls());
        lists.filter_map(|list| list.next_update()).min()
    }

    pub(crate) fn vet(
        &mut self,
        identity: &Identity,
        side: Usage,
        path: &Path,
    ) -> Result<(), Error> {
        let (file, now) = (path.display(), SystemTime::now());
        if !identity.allows(side) {
            let role = if side == Usage::Client { "client" } else { "server" };
            let problem = format!(
                "{file} is not for a {role}: its extended key usage does not allow that\n  \
                 `kemtls ca issue --usage {role}` makes one that is"
            );
            match side {
                // Whether that matters is for the server, and not all of them look.
                Usage::Client => self.warnings.push(problem),
                _ => return Err(Error::Failed(problem)),
            }
        }
        let doubt = if now > identity.not_after() {
            Some(format!("{file} expired at {}", format_time(identity.not_after())))
        } else if now < identity.not_before() {
            Some(format!("{file} is not valid before {}", format_time(identity.not_before())))
        } else {
            let mut earlier = self.in_force.iter().flat_map(|set| &set.identities);
            let before = earlier.find(|(other, _)| other == path).map(|(_, before)| before);
            chain_problem(identity, before, self.options).map(|problem| format!("{file} {problem}"))
        };
        self.loading.identities.push((path.into(), identity.clone()));
        self.admit(identity.chain().certificates().collect::<Vec<_>>(), doubt)
    }

    /// Adds the revocation lists in `files` to `roots`.
    pub(crate) fn revoking(
        &mut self,
        roots: TrustStore,
        files: &[PathBuf],
        origin: &Origin,
    ) -> Result<TrustStore, Error> {
        let mut lists = Vec::new();
        for (index, file) in files.iter().enumerate() {
            lists.extend(self.crls(file).map_err(|error| origin.blame("crl", index, error))?);
        }
        let roots = roots.with_crls(lists).map_err(|error| origin.blame("crl", 0, error))?;
        // The CA that signs a list is seldom among the roots. If we know it from our own chains
        // or from earlier peers, a forged list is found now, and not by the next peer.
        let earlier = self.in_force.iter().flat_map(|set| &set.stores);
        let met: Vec<_> = earlier.clone().flat_map(|(_, store)| store.crl_issuers()).collect();
        let ours = self.loading.identities.iter().flat_map(|(_, one)| one.chain().certificates());
        let checked = roots.check_crls(ours.chain(met.iter().map(Vec::as_slice)));
        checked.map_err(|error| origin.blame("crl", 0, error))?;
        let mut before = earlier.filter(|(others, _)| others == files);
        let problem = before.find_map(|(_, before)| crl_problem(&roots, before));
        if let Some((problem, file)) = problem.zip(files.first()) {
            let file = if files.len() == 1 { format!("{}: ", file.display()) } else { "".into() };
            return Err(origin.blame("crl", 0, Error::Failed(file + &problem)));
        }
        self.loading.stores.push((files.into(), roots.clone()));
        Ok(roots)
    }

    fn crls(&mut self, file: &Path) -> Result<Vec<Crl>, Error> {
        let lists = Crl::load_with(file, self.options)?;
        for list in &lists {
            let due = list.next_update().filter(|due| *due < SystemTime::now()).map(format_time);
            let doubt = due.map(|due| {
                let (file, issuer) = (file.display(), list.issuer());
                format!("{file} went stale at {due}, which shuts out every certificate of {issuer}")
            });
            self.admit(list.der(), doubt)?;
        }
        Ok(lists)
    }

    /// What is in doubt gets a warning at the start: peers that pin a key can still use it.
    /// But it does not replace something else.
    fn admit(&mut self, content: impl Hash, doubt: Option<String>) -> Result<(), Error> {
        let mut hasher = DefaultHasher::new();
        content.hash(&mut hasher);
        let content = hasher.finish();
        self.loading.contents.insert(content);
        let is_new = self.in_force.as_ref().is_some_and(|set| !set.contents.contains(&content));
        match doubt {
            Some(doubt) if is_new => return Err(Error::Failed(doubt)),
            doubt => self.warnings.extend(doubt),
        }
        Ok(())
    }
}
