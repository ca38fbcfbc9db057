//! Reads CRLs, and puts new ones in force, in a reload or apart from one.

use std::{
    collections::{HashMap, HashSet},
    fmt::Display,
    time::SystemTime,
};

use kemtls::{
    ALGORITHMS, PublicKey, TrustStore,
    pki::{CertificateSummary, Chain, Crl},
};
use kemtls_util::time::format_time;

use super::{Loader, digest, succession::Listed};
use crate::{
    Error,
    plan::{CrlSource, Origin},
};

/// The roots that peers are checked against, with their lists.
#[derive(Clone)]
pub(crate) struct Trust {
    pub(crate) store: TrustStore,
    pub(crate) has_post_quantum_root: bool,
    sources: Vec<CrlSource>,
}

/// Stores by the sources of their lists, and then by a digest of their roots.
pub(super) type Stores = HashMap<Vec<CrlSource>, HashMap<u64, Listed>>;

/// One of our own chains for each of their issuers. The CA that signs a list is seldom a root,
/// and if we know it, a forged or foreign list is found now and not by the next peer.
#[derive(Default)]
pub(super) struct OwnIssuers {
    seen: HashSet<u64>,
    /// By the name of each CA above the leaf.
    chains: HashMap<String, Vec<Chain>>,
}

impl Trust {
    /// Words a problem with its CRLs, and names their source if there is only one.
    pub(crate) fn about_lists(&self, problem: impl Display) -> String {
        in_source(&self.sources, problem)
    }

    /// Words a stale CRL exactly as [`Loader::revoking`] does, so that it is logged only once.
    pub(crate) fn stale_list(&self, issuer: &str, due: SystemTime) -> String {
        match self.sources.as_slice() {
            [source] => stale_list(source, issuer, due),
            _ => stale_list("a CRL", issuer, due),
        }
    }
}

impl OwnIssuers {
    pub(super) fn add(&mut self, chain: &Chain) {
        let mut summaries = chain.certificates().flat_map(CertificateSummary::from_der);
        let Some(leaf) = summaries.next() else { return };
        let cas: Vec<_> = chain.certificates().skip(1).collect();
        if self.seen.insert(digest((&leaf.issuer, &leaf.authority_key_id, cas))) {
            for certificate in summaries.chain([leaf]) {
                self.chains.entry(certificate.issuer).or_default().push(chain.clone());
            }
        }
    }

    /// Shows `store` the chains that name one of its roots, or the CA of one of its lists.
    pub(super) fn introduce(&self, store: &TrustStore) -> Result<(), Error> {
        let roots = store.certificates().flat_map(CertificateSummary::from_der);
        let lists = store.crls();
        let names: HashSet<_> =
            roots.map(|root| root.subject).chain(lists.iter().map(Crl::issuer)).collect();
        let chains: Vec<_> =
            names.iter().filter_map(|name| self.chains.get(name)).flatten().collect();
        Ok(store.learn_issuers(&chains)?)
    }
}

impl Loader<'_> {
    /// Adds the revocation lists in `sources` to `roots`, and notes both for the listener's status.
    pub(crate) fn revoking(
        &mut self,
        roots: TrustStore,
        sources: &[CrlSource],
        origin: &Origin,
    ) -> Result<TrustStore, Error> {
        let store =
            if sources.is_empty() { roots } else { self.with_lists(roots, sources, origin)? };
        let has_post_quantum_root = (store.certificates())
            .flat_map(|root| PublicKey::from_certificate(root, &ALGORITHMS))
            .any(|key| key.algorithm().info().is_post_quantum());
        let sources = sources.into();
        self.vetted.trusts.push(Trust { store: store.clone(), has_post_quantum_root, sources });
        Ok(store)
    }

    /// Where no reload can succeed, puts in force whatever new lists are in order, so that another
    /// file holds back no revocation. Gives whether there were any.
    pub(crate) fn renew_crls(&mut self) -> bool {
        let Some(set) = &self.in_force else { return false };
        let renewal = |source: &CrlSource| {
            let file = source.file()?;
            let new = file.is_file().then(|| Crl::load_with(file, self.options).ok())??;
            let is_in_order = |list: &Crl| {
                stale_since(list).is_none() || set.contents.contains(&digest(list.der()))
            };
            new.iter().all(is_in_order).then(|| (source.clone(), new))
        };
        let renewed: HashMap<_, _> = set.lists.keys().filter_map(renewal).collect();
        self.put_in_force(&renewed).0
    }

    /// Takes out the stale lists that no source has any more, since no successor will come.
    pub(crate) fn retire_crls(&mut self) {
        let Some(set) = &mut self.in_force else { return };
        for (sources, stores) in &mut set.stores {
            for listed in stores.values_mut().filter(|listed| listed.has_stale_left_over()) {
                // A list that stays is reported as stale.
                _ = listed.renew(&[], sources, &set.issuers);
            }
        }
    }

    /// Gives these lists to each store that uses their source. Tells whether any store changed, and
    /// why one did not take them.
    pub(super) fn put_in_force(
        &mut self,
        renewed: &HashMap<CrlSource, Vec<Crl>>,
    ) -> (bool, Option<Error>) {
        let (mut taken, mut refusal) = (HashSet::new(), None);
        let Some(set) = &mut self.in_force else { return (false, None) };
        for (sources, stores) in &mut set.stores {
            for listed in stores.values_mut() {
                let offers = sources.iter().enumerate();
                let offers = offers.filter_map(|(place, it)| Some((place, &**renewed.get(it)?)));
                let changes: Vec<_> = offers.filter(|change| !listed.has(*change)).collect();
                // One source's faulty lists must not hold back another's.
                if changes.len() < 2 || listed.renew(&changes, sources, &set.issuers).is_err() {
                    for change in changes.chunks(1) {
                        refusal = listed.renew(change, sources, &set.issuers).err().or(refusal);
                    }
                }
                let in_force = changes.into_iter().filter(|change| listed.has(*change));
                taken.extend(in_force.filter_map(|(place, _)| sources.get(place).cloned()));
            }
        }
        for (source, lists) in renewed.iter().filter(|(source, _)| taken.contains(*source)) {
            set.contents.extend(lists.iter().map(|list| digest(list.der())));
            set.lists.insert(source.clone(), lists.clone());
        }
        (!taken.is_empty(), refusal)
    }

    fn with_lists(
        &mut self,
        roots: TrustStore,
        sources: &[CrlSource],
        origin: &Origin,
    ) -> Result<TrustStore, Error> {
        let blame = |error| origin.blame("crl", 0, error);
        let settings: Vec<_> = roots.trust_settings().collect();
        let key = digest((roots.certificates().collect::<Vec<_>>(), roots.issuers(), settings));
        if let Some(same) = self.loading.stores.get(sources).and_then(|stores| stores.get(&key)) {
            let same = same.store.clone();
            return self.loading.issuers.introduce(&same).map(|()| same).map_err(blame);
        }
        let mut lists = Vec::new();
        for (index, source) in sources.iter().enumerate() {
            lists.push(
                self.crls(source, &roots, origin)
                    .map_err(|error| origin.blame("crl", index, error))?,
            );
        }
        let earlier = self.in_force.as_ref().and_then(|set| set.stores.get(sources));
        let before = earlier.and_then(|stores| stores.get(&key).or_else(|| stores.values().next()));
        let before = before.map(|listed| &listed.store);
        let listed =
            Listed::new(roots, lists, sources, before, &self.loading.issuers).map_err(blame)?;
        for list in &listed.left_over {
            let until = list.next_update().map_or("a restart".into(), format_time);
            let issuer = list.issuer();
            let news =
                format!("no CRL is from {issuer} any more; its last one serves until {until}");
            self.warnings.push(in_source(sources, news));
        }
        let store = listed.store.clone();
        self.loading.stores.entry(sources.into()).or_default().insert(key, listed);
        Ok(store)
    }

    fn crls(
        &mut self,
        source: &CrlSource,
        roots: &TrustStore,
        origin: &Origin,
    ) -> Result<Vec<Crl>, Error> {
        if let Some(lists) = self.loading.lists.get(source) {
            return Ok(lists.clone());
        }
        let lists = match source {
            CrlSource::File(file) => Crl::load_with(file, self.options)?,
            CrlSource::Url(url) => self.first_fetch(url, roots, origin.naming())?,
        };
        for list in &lists {
            let fault = stale_since(list).map(|due| stale_list(source, &list.issuer(), due));
            self.admit(digest(list.der()), fault)?;
            // The revocations of a list from the future count. The earlier list stays in force too.
            if list.is_future(SystemTime::now()) {
                let date = format_time(list.this_update());
                let advice = "check the CA's clock and ours, and sign a new list";
                self.warnings.push(format!("{source} is dated in the future, at {date}; {advice}"));
            }
        }
        self.loading.lists.insert(source.clone(), lists.clone());
        Ok(lists)
    }
}

/// When the list went stale, if it has.
pub(super) fn stale_since(list: &Crl) -> Option<SystemTime> {
    list.next_update().filter(|due| *due < SystemTime::now())
}

fn stale_list(source: impl Display, issuer: &str, due: SystemTime) -> String {
    let due = format_time(due);
    format!("{source} went stale at {due}, which shuts out every certificate of {issuer}")
}

pub(super) fn in_source(sources: &[CrlSource], problem: impl Display) -> String {
    match sources {
        [source] => format!("{source}: {problem}"),
        _ => problem.to_string(),
    }
}
