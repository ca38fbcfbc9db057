//! What a client leaves out of its offer, so that a server picks something that it can accept.

use kemtls_proto::Settings;
use kemtls_traits::KeyAlgorithm;

use crate::{Error, PublicKey, Requirement, credential::Credential, requirement::keep_keys};

/// Narrows the settings, and gives a sentence for each thing left out.
pub(super) fn narrow(
    settings: &mut Settings,
    requirements: &[Requirement],
    credentials: &[Credential],
    pin: Option<&PublicKey>,
    has_roots: bool,
) -> Result<Vec<String>, Error> {
    let mut reasons = Vec::new();
    for (requirement, effect) in [
        (Requirement::PqKeyExchange, "only post-quantum groups were offered"),
        (Requirement::PqAuthentication, "only post-quantum authentication was offered"),
        (Requirement::Kemtls, "no signature was offered"),
    ] {
        if requirements.contains(&requirement) {
            requirement.narrow(settings)?;
            reasons.push(format!("{requirement} is required, so {effect}"));
        }
    }
    if let Some(pinned) = pin.map(PublicKey::algorithm) {
        if !settings.algorithms.key_algorithms().any(|offered| offered == pinned) {
            return Err(conflict(&format!("the pinned {pinned} key cannot be used"), &reasons));
        }
        if !has_roots {
            keep_keys(settings, |algorithm| algorithm == pinned);
            reasons.push(format!("the pinned key's algorithm, {pinned}, was the only one offered"));
        }
    }
    if !credentials.is_empty() && !credentials.iter().any(Credential::is_kem) {
        keep_keys(settings, |algorithm| matches!(algorithm, KeyAlgorithm::Signature(_)));
        reasons.push(
            "our certificate has a signing key and both sides authenticate alike, \
             so KEMTLS was not offered"
                .into(),
        );
    }
    if settings.algorithms.key_algorithms().next().is_none() {
        return Err(conflict("no server could authenticate", &reasons));
    }
    settings.key_shares = Settings::new(settings.algorithms.clone()).key_shares;
    Ok(reasons)
}

fn conflict(what: &str, reasons: &[String]) -> Error {
    Error::Config(format!("{what} under these settings: {}", reasons.join("; ")))
}
