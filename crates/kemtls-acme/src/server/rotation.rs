//! Following the CA's issuers as `ca rotate`, `ca import` and `ca revoke` change them.

use std::time::SystemTime;

use kemtls_util::time::format_time;

use super::State;
use crate::Error;

pub(super) fn follow(state: &State) -> Result<(), Error> {
    if state.ca.follow(state.settings.storage.load)? {
        let issuers = state.ca.issuers()?;
        let describe = |issuer: &kemtls_ca::Issuer| {
            let revoked = if issuer.revocation.is_some() { " (revoked)" } else { "" };
            format!("{}{revoked}", issuer.summary.subject)
        };
        let issuers: Vec<_> = issuers.iter().map(describe).collect();
        state.log(format_args!(
            "the issuers have changed, the latest first: {}",
            issuers.join("; ")
        ));
    }
    Ok(())
}

/// What to tell the operator while the issuer is near its end.
pub(super) fn warning(state: &State) -> Option<String> {
    state.ca.ends_soon(SystemTime::now()).then(|| {
        let end = format_time(state.ca.not_after());
        format!("warning: the issuer expires at {end}, and no certificate outlives it; run `kemtls ca rotate`")
    })
}
