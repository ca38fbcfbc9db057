//! What a client leaves out of its offer, so that a server picks something that it can accept.

use kemtls_proto::Settings;
use kemtls_traits::KeyAlgorithm;

use crate::{
    ALGORITHMS, ConfigError, Error, Narrowing, PublicKey, Requirement, credential::Credential,
    requirement::keep_keys,
};

/// Narrows the settings, and gives the reason for each thing left out.
pub(super) fn narrow(
    settings: &mut Settings,
    requirements: &[Requirement],
    credentials: &[Credential],
    pin: Option<&PublicKey>,
    takes_chains: bool,
    server_keys: Option<&[String]>,
) -> Result<Vec<Narrowing>, Error> {
    let find = |name: &String| settings.algorithms.key_algorithm(name);
    let server_keys: Option<Vec<_>> =
        server_keys.map(|names| names.iter().map(find).collect()).transpose()?;
    let mut reasons = Vec::new();
    for requirement in
        [Requirement::PqKeyExchange, Requirement::PqAuthentication, Requirement::Kemtls]
    {
        if requirements.contains(&requirement) {
            requirement.narrow(settings)?;
            reasons.push(Narrowing::Required(requirement));
        }
    }
    if let Some(listed) = server_keys {
        keep_keys(settings, |algorithm| listed.contains(&algorithm));
        reasons.push(Narrowing::KeyAlgorithms);
    }
    if let Some(pinned) = pin.map(PublicKey::algorithm) {
        if !settings.algorithms.key_algorithms().any(|offered| offered == pinned) {
            return Err(ConfigError::PinNotOffered { algorithm: pinned, reasons }.into());
        }
        if !takes_chains {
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
    Ok(reasons)
}

/// Sets the key shares to the named ones, or to the default for the groups that are left.
pub(super) fn choose_shares(
    settings: &mut Settings,
    names: Option<&[String]>,
) -> Result<(), Error> {
    let Some(names) = names else {
        settings.key_shares = Settings::new(settings.algorithms.clone()).key_shares;
        return Ok(());
    };
    let offered = &settings.algorithms;
    let find = |name: &String| match (offered.group(name), ALGORITHMS.group(name)) {
        (Err(_), Ok(left_out)) => Err(Error::from(ConfigError::ShareNotOffered(left_out))),
        (found, _) => Ok(found?),
    };
    let named = names.iter().map(find).collect::<Result<Vec<_>, _>>()?;
    settings.key_shares =
        offered.groups.iter().copied().filter(|group| named.contains(group)).collect();
    Ok(())
}
