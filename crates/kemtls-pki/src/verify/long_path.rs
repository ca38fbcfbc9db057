//! A path with more than the six intermediates at which webpki's search stops.
//!
//! There is no search here: the path is the one that the names spell out. webpki still judges every
//! certificate, as a path of its own to its issuer.

use kemtls_x509::certificate::Certificate;
use rustls_pki_types::{CertificateDer, TrustAnchor};
use webpki::EndEntityCert;

use super::{
    VerifyError,
    path::{Issuers, Schemes, Validation},
    roots::anchor,
    rules::{self, Role},
    stand_in::StandIn,
};

impl Validation<'_> {
    pub(super) fn long_path(
        &self,
        role: Role,
        schemes: Schemes<'_>,
    ) -> Result<Issuers, VerifyError> {
        // The leaf has been parsed before, so it stays the first.
        let chain: Vec<_> = self.chain.iter().flat_map(|der| Certificate::parse(der)).collect();
        let (mut path, mut refused) = (Vec::new(), Vec::new());
        for top in rules::apparent_path(&chain) {
            path.push(top);
            for root in self.roots.named(top.issuer) {
                let intermediates = path.get(1..).unwrap_or_default();
                let outcome = (self.check_links(&path, &root, role, schemes))
                    .and_then(|()| self.check_issuers(intermediates, &root, role));
                match outcome {
                    Ok(issuers) => return Ok(issuers),
                    Err(reason) => refused.push(reason),
                }
            }
        }
        let refused = refused.into_iter().reduce(VerifyError::or_revoked);
        Err(refused.unwrap_or_else(|| self.explain(webpki::Error::UnknownIssuer, role)))
    }

    /// From the root down, so that a forged chain costs one signature.
    fn check_links(
        &self,
        path: &[&Certificate<'_>],
        root: &Certificate<'_>,
        role: Role,
        schemes: Schemes<'_>,
    ) -> Result<(), VerifyError> {
        let (mut issuer, mut constraints) = (root, Vec::new());
        for (depth, &certificate) in path.iter().enumerate().rev() {
            rules::check_is_ca(issuer)?;
            constraints.extend(issuer.extensions.name_constraints);
            // An anchor holds one CA's constraints, so each CA that has some takes a turn.
            for turn in 0..constraints.len().max(1) {
                let name_constraints = constraints.get(turn).map(|&der| der.into());
                let anchors = [TrustAnchor { name_constraints, ..anchor(issuer) }];
                let outcome = if depth == 0 {
                    let leaf = (self.end_entity, self.stand_in);
                    self.search(leaf, &[], &anchors, role, schemes, &|_| Ok(()))
                } else {
                    self.check_ca(certificate, &anchors, role, schemes)
                };
                outcome.map_err(|cause| self.explain(cause, role))?;
            }
            issuer = certificate;
        }
        Ok(())
    }

    fn check_ca(
        &self,
        ca: &Certificate<'_>,
        anchors: &[TrustAnchor<'_>],
        role: Role,
        schemes: Schemes<'_>,
    ) -> Result<(), webpki::Error> {
        let copy = StandIn::as_end_entity(ca).ok_or(webpki::Error::BadDer)?;
        let der = CertificateDer::from(&copy.der[..]);
        let start = (&EndEntityCert::try_from(&der)?, Some(&copy));
        self.search(start, &[], anchors, role, schemes, &|_| Ok(()))
    }
}
