//! Downloading a CA's revocation lists.

use std::time::Duration;

use kemtls::{ALGORITHMS, TrustStore};
use kemtls_pki::{Crl, LoadOptions};
use kemtls_x509::Loading;

use super::{Client, transport::Transport};
use crate::Error;

/// Fetches the lists at an http or https URL, in one attempt. Their signatures are not checked.
///
/// An HTTPS server needs a certificate under `roots`, since a private CA certifies its own, or
/// under the system's. Each request may take `timeout`, and an answer is as limited as a file.
pub fn download_crls(
    url: &str,
    roots: &[TrustStore],
    timeout: Duration,
    load: LoadOptions<'_>,
) -> Result<Vec<Crl>, Error> {
    // A machine need not have roots of its own.
    let system = TrustStore::system_with(load).ok();
    let roots = roots.iter().chain(&system).flat_map(TrustStore::certificates);
    let client = Client { load, timeout, max_body_size: load.size_limit(), ..Client::default() };
    let transport = Transport::new(&client, TrustStore::from_der(roots, &ALGORITHMS)?)?;
    Ok(Crl::from_bytes_with(&transport.download(url)?, load)?)
}
