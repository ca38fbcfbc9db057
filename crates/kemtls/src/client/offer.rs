//! What a client leaves out of its offer, so that a server picks something that it can accept.

use kemtls_proto::Settings;
use kemtls_traits::KeyAlgorithm;

use crate::{
    ConfigError, Error, Narrowing, PublicKey, Requirement, credential::Credential,
    requirement::keep_keys,
};

/// Narrows the settings, and gives the reason for each thing left out.
pub(super) fn narrow(
    settings: &mut Settings,
    requirements: &[Requirement],
    credentials: &[Credential],
    pin: Option<&PublicKey>,
    has_roots: bool,
) -> Result<Vec<Narrowing>, Error> {
    let mut reasons = Vec::new();
    for requirement in
        [Requirement::PqKeyExchange, Requirement::PqAuthentication, Requirement::Kemtls]
    {
        if requirements.contains(&requirement) {
            requirement.narrow(settings)?;
            reasons.push(Narrowing::Required(requirement));
        }
    }
    if let Some(pinned) = pin.map(PublicKey::algorithm) {
        if !settings.algorithms.key_algorithms().any(|offered| offered == pinned) {
            return Err(ConfigError::PinNotOffered { algorithm: pinned, reasons }.into());
        }
        if !has_roots {
            keep_keys(settings, |algorithm| algorithm == pinned);
            reasons.push(Narrowing::Pinned(pinned));
        }
    }
    if !credentials.is_empty() && !credentials.iter().any(Credential::is_kem) {
        keep_keys(settings, |algorithm| matches!(algorithm, KeyAlgorithm::Signature(_)));
        reasons.push(Narrowing::SigningIdentity);
    }
    if settings.algorithms.key_algorithms().next().is_none() {
        return Err(ConfigError::NothingOffered(reasons).into());
    }
    settings.key_shares = Settings::new(settings.algorithms.clone()).key_shares;
    Ok(reasons)
}
