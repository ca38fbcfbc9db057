//! The store of clients' chains that a listener's sites share.

use std::collections::HashSet;

use kemtls::{KeptCertificates, TrustStore, defaults};

use crate::{Error, load::Loader, plan::ServePlan, routes::Routes};

/// The chains that `earlier` has kept, and those of the plan's folder. `roots` are each site's.
pub(super) fn load(
    plan: &ServePlan,
    earlier: Option<&KeptCertificates>,
    routes: &Routes,
    roots: &[Option<TrustStore>],
    loader: &mut Loader<'_>,
) -> Result<KeptCertificates, Error> {
    let store = earlier.map_or_else(KeptCertificates::new, KeptCertificates::without_added);
    let mut store = store.with_max_bytes(plan.max_kept_size.unwrap_or(defaults::MAX_KEPT_BYTES));
    let Some(folder) = &plan.client_certs else { return Ok(store) };

    let (origin, mut files) = (&plan.origin, HashSet::new());
    let sites = routes.sites.iter().zip(roots);
    let guarded = sites.filter_map(|(site, roots)| site.clients.as_ref().zip(roots.as_ref()));
    let distinct = guarded.filter(|(clients, _)| files.insert(&clients.ca));
    let roots: Vec<_> = distinct.map(|(_, roots)| roots).collect();
    let [certs, ca, off] =
        ["client-certs", "client-ca", "no-kept-certificate"].map(|key| origin.name(key));
    if roots.is_empty() {
        return Err(
            origin.wrong("client-certs", format!("{certs} needs {ca}: its files get no trust"))
        );
    }
    if plan.tls.no_kept_certificate {
        return Err(origin.wrong("client-certs", format!("{certs} has no use with {off}")));
    }
    let added = loader.client_certs(folder, &roots, &mut store);
    added.map(|()| store).map_err(|why| origin.blame("client-certs", 0, why))
}
