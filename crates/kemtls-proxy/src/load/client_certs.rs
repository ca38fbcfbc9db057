//! Reads the folder of clients' certificates that a server knows beforehand.

use std::path::Path;

use kemtls::{
    KeptCertificates, TrustStore,
    pki::{Chain, VerifyError},
};

use super::Loader;
use crate::Error;

/// A fleet's certificates may all expire at once.
const MAX_WARNINGS: usize = 10;

impl Loader<'_> {
    /// Adds each chain in `folder` to `store`, under those of the `roots` that trust it. One that
    /// none trusts gets a warning, since one client's expiry must not stop the server.
    pub(crate) fn client_certs(
        &mut self,
        folder: &Path,
        roots: &[&TrustStore],
        store: &mut KeptCertificates,
    ) -> Result<(), Error> {
        let shown = folder.display();
        let files = TrustStore::files_in(folder).map_err(kemtls::Error::from)?;
        if files.is_empty() {
            self.warnings.push(format!("{shown} has no file that ends in .pem, .crt or the like"));
        }
        let chains = files.iter().map(|file| Chain::load_with(file, self.options));
        let chains = chains.collect::<Result<Vec<_>, _>>()?;
        let mut outcomes = Vec::new();
        for roots in roots {
            let mut earlier = outcomes.into_iter();
            let merge = |outcome| better(earlier.next(), outcome);
            outcomes = store.add(roots, &chains)?.into_iter().map(merge).collect();
        }
        let mut refusals = files.iter().zip(outcomes).filter_map(|(file, outcome)| {
            let file = file.display();
            Some(match outcome.err()? {
                kemtls::Error::Certificate(why) => format!("{file} is not kept: {why}"),
                why => format!("{file} is not kept: {why}"),
            })
        });
        self.warnings.extend(refusals.by_ref().take(MAX_WARNINGS));
        if let more @ 1.. = refusals.count() {
            self.warnings.push(format!("{more} more certificates in {shown} are not kept"));
        }
        Ok(())
    }
}

type Outcome = Result<(), kemtls::Error>;

/// A success under any roots, or else the refusal by roots that know the chain's issuer.
fn better(earlier: Option<Outcome>, later: Outcome) -> Outcome {
    match earlier {
        None | Some(Err(kemtls::Error::Certificate(VerifyError::UnknownIssuer { .. }))) => later,
        Some(earlier) => later.or(earlier),
    }
}
