//! Reads CRLs, and decides in a reload whether new ones may replace those in force.

use std::{
    collections::{HashMap, HashSet},
    fmt::Display,
    time::SystemTime,
};

use kemtls::{
    ALGORITHMS, PublicKey, TrustStore,
    pki::{CertificateSummary, Chain, Crl, Purpose},
};
use kemtls_util::time::format_time;

use super::{Loader, digest};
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
pub(super) type Stores = HashMap<Vec<CrlSource>, HashMap<u64, TrustStore>>;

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

    /// After a reload has failed, puts in force whatever new lists are in order, so that a fault in
    /// another file holds back no revocation. Gives whether there were any.
    pub(crate) fn renew_crls(&mut self) -> bool {
        let Some(set) = &self.in_force else { return false };
        let renewal = |(source, old): (&CrlSource, &Vec<Crl>)| {
            let file = source.file()?;
            let new = file.is_file().then(|| Crl::load_with(file, self.options).ok())??;
            // A file that lacks an issuer may be half written, or be meant for other roots.
            let issuers: HashSet<_> = new.iter().map(Crl::issuer).collect();
            let known: HashSet<_> = old.iter().map(Crl::der).collect();
            let is_in_order = old.iter().all(|list| issuers.contains(&list.issuer()))
                && new.iter().all(|list| known.contains(list.der()) || stale_since(list).is_none());
            is_in_order.then(|| (source.clone(), new))
        };
        let renewed: HashMap<_, _> = set.lists.iter().filter_map(renewal).collect();
        self.put_in_force(&renewed).0
    }

    /// Gives these lists to each store that uses their source. Tells whether any store changed, and
    /// why one did not take them.
    pub(super) fn put_in_force(
        &mut self,
        renewed: &HashMap<CrlSource, Vec<Crl>>,
    ) -> (bool, Option<Error>) {
        let (mut is_changed, mut refusal) = (false, None);
        let Some(set) = &mut self.in_force else { return (false, None) };
        for (sources, stores) in &set.stores {
            let lists =
                sources.iter().filter_map(|source| renewed.get(source).or(set.lists.get(source)));
            let lists: Vec<_> = lists.flatten().cloned().collect();
            for store in stores.values() {
                if store.crls().iter().map(Crl::der).eq(lists.iter().map(Crl::der)) {
                    continue;
                }
                let next = with_new_lists(
                    store.clone(),
                    lists.clone(),
                    sources,
                    Some(store),
                    &set.issuers,
                );
                let Ok(next) = next.map_err(|error| refusal = Some(error)) else { continue };
                store.adopt_crls(&next);
                set.contents.extend(lists.iter().map(|list| digest(list.der())));
                set.lists.extend(
                    sources.iter().filter_map(|it| Some((it.clone(), renewed.get(it)?.clone()))),
                );
                is_changed = true;
            }
        }
        (is_changed, refusal)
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
            return self.loading.issuers.introduce(same).map(|()| same.clone()).map_err(blame);
        }
        let mut lists = Vec::new();
        for (index, source) in sources.iter().enumerate() {
            lists.extend(
                self.crls(source, &roots, origin)
                    .map_err(|error| origin.blame("crl", index, error))?,
            );
        }
        let earlier = self.in_force.as_ref().and_then(|set| set.stores.get(sources));
        let before = earlier.and_then(|stores| stores.get(&key).or_else(|| stores.values().next()));
        let store =
            with_new_lists(roots, lists, sources, before, &self.loading.issuers).map_err(blame)?;
        self.loading.stores.entry(sources.into()).or_default().insert(key, store.clone());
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

/// Adds the `lists` from `sources` to `roots`, unless they must not replace the lists in `before`.
fn with_new_lists(
    roots: TrustStore,
    lists: Vec<Crl>,
    sources: &[CrlSource],
    before: Option<&TrustStore>,
    issuers: &OwnIssuers,
) -> Result<TrustStore, Error> {
    let refusal = |problem: String| Error::Failed(in_source(sources, problem));
    let store = roots.with_crls(lists)?;
    issuers.introduce(&store)?;
    let store = store.replacing(before, SystemTime::now()).map_err(|older| {
        let (issuer, made) = (older.issuer(), format_time(older.this_update()));
        refusal(format!("the CRL of {issuer} from {made} is older than the one in force"))
    })?;
    let signers = before.map(TrustStore::crl_issuers).unwrap_or_default();
    store.check_crls(signers.iter().map(Vec::as_slice))?;
    match left_without_crl(&store, &signers) {
        Some(issuer) => Err(refusal(format!(
            "no CRL is from {issuer} any more, which would shut out its certificates\n  \
             to change to another issuer under the same root, give the lists of both at first"
        ))),
        None => Ok(store),
    }
}

/// Names a CA that is still trusted and would be left without a CRL. `signers` are the issuers of
/// the earlier lists, and it is enough that one trusted CA among them has a new list.
fn left_without_crl(store: &TrustStore, signers: &[Vec<u8>]) -> Option<String> {
    let roots = store.clone().with_crls([]).ok()?;
    let is_trusted = |ca: &&Vec<u8>| {
        let check = |store: &TrustStore| store.verify(&[ca], Purpose::Any, SystemTime::now());
        check(&roots).is_ok()
            && !matches!(check(store), Err(kemtls::pki::VerifyError::Revoked { .. }))
    };
    let current: HashSet<_> = store.crl_issuers().into_iter().collect();
    if signers.iter().filter(|ca| current.contains(*ca)).any(|ca| is_trusted(&ca)) {
        return None;
    }
    CertificateSummary::from_der(signers.iter().find(is_trusted)?).ok().map(|ca| ca.subject)
}

/// When the list went stale, if it has.
pub(super) fn stale_since(list: &Crl) -> Option<SystemTime> {
    list.next_update().filter(|due| *due < SystemTime::now())
}

fn stale_list(source: impl Display, issuer: &str, due: SystemTime) -> String {
    let due = format_time(due);
    format!("{source} went stale at {due}, which shuts out every certificate of {issuer}")
}

fn in_source(sources: &[CrlSource], problem: impl Display) -> String {
    match sources {
        [source] => format!("{source}: {problem}"),
        _ => problem.to_string(),
    }
}
