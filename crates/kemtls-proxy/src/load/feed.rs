//! The revocation lists of one URL: which downloads may replace them, and their copy on disk.
//!
//! The way to a URL is not trusted, so a list counts as genuine only if its signature leads to a
//! root. The copy is PEM, with the certificates that showed this. So a later process can check a
//! download even before any peer has shown it the CA.

use std::{
    fmt::Display,
    fs::DirBuilder,
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
    slice, thread,
    time::{Duration, SystemTime},
};

use kemtls::{
    ALGORITHMS, TrustStore,
    pki::{CertificateSummary, Chain, Crl, LoadOptions, PublicKey},
};
use kemtls_util::{
    file::{self, Access, AtomicFile, Lock, Overwrite},
    text::hex,
    time::format_time,
};
use kemtls_x509::pem;

use super::crls::stale_since;
use crate::{Agent, Error, Problem, plan::CrlUrl};

/// How long each request for a list may take.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(60);
/// The same where the request delays a start, and a valid list is at hand.
const BRIEF_TIMEOUT: Duration = Duration::from_secs(5);

/// The lists of one URL.
pub(super) struct Feed {
    source: CrlUrl,
    lists: Vec<Crl>,
    /// The certificates that were found to lead from a list to a root.
    signers: Vec<Vec<u8>>,
    /// The first download failed, so these are the lists that were kept.
    pub(super) started_behind: bool,
}

/// The lists at a URL, for a command that checks once. They are those that were kept if the URL
/// gives no better ones, and `warn` is then told why.
pub fn fetch_crls(
    source: &CrlUrl,
    roots: &TrustStore,
    agent: &dyn Agent,
    load: LoadOptions<'_>,
    mut warn: impl FnMut(Problem),
) -> Result<Vec<Crl>, Error> {
    let feed = Feed::open(source, roots, agent, load, &mut warn)?;
    feed.keep(slice::from_ref(roots), load).unwrap_or_else(warn);
    Ok(feed.lists)
}

impl Feed {
    /// Reads the lists that were kept, and offers it a download. It fails only if it gets neither.
    pub(super) fn open(
        source: &CrlUrl,
        roots: &TrustStore,
        agent: &dyn Agent,
        load: LoadOptions<'_>,
        mut warn: impl FnMut(Problem),
    ) -> Result<Self, Error> {
        let mut feed = Self::kept(source, load).unwrap_or_else(|error| {
            warn(format!("the CRL that was kept for {} is of no use: {error}", source.url).into());
            Self::empty(source)
        });
        let roots = slice::from_ref(roots);
        let timeout = if feed.lists.iter().any(is_current) { BRIEF_TIMEOUT } else { TIMEOUT };
        // A reload runs inside the runtime, where nothing may block on another.
        let downloaded = thread::scope(|scope| {
            let download = || agent.download(&source.url, roots, timeout);
            let thread = thread::Builder::new().spawn_scoped(scope, download);
            let joined = thread.map_err(|error| Problem::from(&error))?.join();
            joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        if let Err(problem) = downloaded.and_then(|lists| feed.offer(lists, roots, load)) {
            if feed.lists.is_empty() {
                return Err(Error::NoCrl(problem));
            }
            warn(problem.within("the CRL that was kept is used"));
            feed.started_behind = true;
        }
        Ok(feed)
    }

    pub(super) fn lists(&self) -> &[Crl] {
        &self.lists
    }

    /// Takes a download in place of the lists, unless it is worse. `roots` are the stores that use
    /// this URL, with all the issuers that they have come to know.
    pub(super) fn offer(
        &mut self,
        new: Vec<Crl>,
        roots: &[TrustStore],
        load: LoadOptions<'_>,
    ) -> Result<(), Problem> {
        let url = self.source.url.clone();
        self.replace(new, roots, load)
            .map_err(|error| Problem::new(format!("{url}: {error}"), None))
    }

    /// Notes the signers that `roots` have come to know, and gives whether there are new ones.
    pub(super) fn learn_signers(&mut self, roots: &[TrustStore]) -> bool {
        let paths: Vec<_> = self.lists.iter().filter_map(|list| signer_path(list, roots)).collect();
        self.add_signers(paths.iter().flat_map(Chain::certificates))
    }

    /// Writes the lists to the cache, unless another process has put better ones there.
    pub(super) fn keep(&self, roots: &[TrustStore], load: LoadOptions<'_>) -> Result<(), Problem> {
        let unkept = |why: &dyn Display| {
            let url = &self.source.url;
            Problem::set_by("crl-cache", format_args!("the CRL of {url} is not kept: {why}"))
        };
        let place = self.source.cache.as_ref().zip(path(&self.source));
        let (folder, path) = place.ok_or_else(|| unkept(&"there is no folder for it"))?;
        let write = || {
            let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
            made.map_err(Error::io(format!("make {}", folder.display())))?;
            let _lock = Lock::for_update(&path).map_err(file_error)?;
            let mut kept = Self::kept(&self.source, load).unwrap_or(Self::empty(&self.source));
            let before = kept.to_pem();
            kept.add_signers(self.signers.iter().map(Vec::as_slice));
            if kept.replace(self.lists.clone(), roots, load).is_err() || kept.to_pem() == before {
                return Ok(());
            }
            let file = AtomicFile::create(&path, Access::Public, Overwrite::Yes);
            file.and_then(|file| file.commit(kept.to_pem().as_bytes())).map_err(file_error)
        };
        write().map_err(|error| unkept(&error))
    }

    fn empty(source: &CrlUrl) -> Self {
        Self {
            source: source.clone(),
            lists: Vec::new(),
            signers: Vec::new(),
            started_behind: false,
        }
    }

    fn kept(source: &CrlUrl, load: LoadOptions<'_>) -> Result<Self, Error> {
        let mut feed = Self::empty(source);
        if let Some(path) = path(source).filter(|path| path.is_file()) {
            let bytes = file::read(&path, u64::MAX).map_err(file_error)?;
            feed.lists = Crl::from_bytes_with(&bytes, unlimited(load))?;
            // Not those that a list holds in itself, which anybody can have put there.
            let blocks = pem::decode(&bytes)?.into_iter();
            let signers = blocks.filter(|block| block.label == "CERTIFICATE");
            feed.signers = signers.filter_map(|block| Some(block.der?.to_vec())).collect();
        }
        Ok(feed)
    }

    fn replace(
        &mut self,
        mut new: Vec<Crl>,
        roots: &[TrustStore],
        load: LoadOptions<'_>,
    ) -> Result<(), Error> {
        let mut stores = roots.to_vec();
        for signer in &self.signers {
            stores.push(TrustStore::from_der([signer.as_slice()], load)?);
        }
        for store in &stores {
            // This refuses a wrong signature of a known CA, and traces the CAs that a list brings.
            store.clone().with_crls(new.clone())?;
        }
        let is_genuine = |list: &Crl| signer_path(list, &stores).is_some();
        let key = |list: &Crl| {
            let signer =
                PublicKey::from_certificate(signer_path(list, &stores)?.leaf(), &ALGORITHMS);
            Some(signer.ok()?.fingerprint())
        };
        // Whoever has a CA's key can make another CA of any name below it, even the root's.
        let follows = |list: &Crl, old: &Crl| {
            list.issuer() == old.issuer() && key(old).is_none_or(|it| key(list) == Some(it))
        };
        check_succession(&self.lists, &new, is_genuine, follows)?;

        // A genuine list that the URL has dropped serves until it is stale. Even then, it gives way
        // only to a download that has a genuine list.
        let is_trusted = new.iter().any(is_genuine);
        let dropped = self.lists.iter().filter(|old| !new.iter().any(|list| follows(list, old)));
        let stays = |old: &&Crl| is_genuine(old) && (is_current(old) || !is_trusted);
        let left_over: Vec<_> = dropped.filter(stays).cloned().collect();
        new.extend(left_over);

        let is_changed = !new.iter().map(Crl::der).eq(self.lists.iter().map(Crl::der));
        if is_changed {
            self.lists = new;
        }
        if self.learn_signers(&stores) || is_changed {
            // Read back, the lists bring their signers to any store that gets them.
            self.lists = Crl::from_bytes_with(self.to_pem().as_bytes(), unlimited(load))?;
        }
        Ok(())
    }

    /// Also forgets those that have expired. Gives whether anything has changed.
    fn add_signers<'a>(&mut self, more: impl Iterator<Item = &'a [u8]>) -> bool {
        let (now, before) = (SystemTime::now(), self.signers.clone());
        self.signers.extend(more.map(Into::into));
        self.signers
            .retain(|der| CertificateSummary::from_der(der).is_ok_and(|ca| ca.not_after > now));
        self.signers.sort_unstable();
        self.signers.dedup();
        self.signers != before
    }

    fn to_pem(&self) -> String {
        let signers: Vec<_> = self.signers.iter().map(Vec::as_slice).collect();
        self.lists.iter().map(Crl::to_pem).chain([Chain::from_der(&signers).to_pem()]).collect()
    }
}

/// Refuses new lists that would take the place of better ones.
fn check_succession(
    old: &[Crl],
    new: &[Crl],
    is_genuine: impl Fn(&Crl) -> bool,
    follows: impl Fn(&Crl, &Crl) -> bool,
) -> Result<(), Error> {
    let is_good = |list: &Crl| is_current(list) && is_genuine(list);
    for list in new.iter().filter(|list| old.iter().all(|known| known.der() != list.der())) {
        let (issuer, is_checked) = (list.issuer(), is_genuine(list));
        // A list that nobody could check has no say against one that is genuine.
        let rivals: Vec<_> = (old.iter())
            .filter(|old| old.issuer() == issuer && !old.is_future(SystemTime::now()))
            .filter(|old| !is_checked || is_genuine(old) && follows(list, old))
            .collect();
        let is_from_a_stranger = rivals.iter().any(|old| is_good(old))
            || old.iter().any(is_good) && (list.is_issuer_known() || !new.iter().any(&is_genuine));
        let fault = if !is_checked && is_from_a_stranger {
            "is signed by no CA that is known under the roots"
        } else if !rivals.is_empty() && rivals.iter().all(|old| list.is_older_than(old)) {
            "is older than the one in force"
        } else if !is_current(list) && rivals.iter().any(|old| is_current(old)) {
            "is stale or dated in the future"
        } else {
            continue;
        };
        let made = format_time(list.this_update());
        return Err(Error::Failed(format!("the CRL of {issuer} from {made} {fault}")));
    }
    Ok(())
}

fn signer_path(list: &Crl, stores: &[TrustStore]) -> Option<Chain> {
    stores.iter().find_map(|store| store.crl_signer_path(list))
}

fn is_current(list: &Crl) -> bool {
    stale_since(list).is_none() && !list.is_future(SystemTime::now())
}

fn path(source: &CrlUrl) -> Option<PathBuf> {
    let name = hex(&*ALGORITHMS.sha256.hash(&[source.url.as_bytes()]));
    Some(source.cache.as_ref()?.join(name + ".pem"))
}

/// The lists were within the limit when they came, and PEM makes them larger.
fn unlimited(load: LoadOptions<'_>) -> LoadOptions<'_> {
    load.max_file_size(u64::MAX)
}

fn file_error(error: file::Error) -> Error {
    kemtls::pki::Error::from(error).into()
}
