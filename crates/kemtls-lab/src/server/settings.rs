//! The TLS settings that the lab's clients and servers have in common.

use std::time::Duration;

use kemtls::Builder;
use kemtls_traits::Algorithms;

use crate::{
    archive,
    setup::{Savings, Setup},
};

/// How long a server waits for a client: enough for a McEliece certificate over NB-IoT.
pub(super) const SERVER_TIMEOUT: Duration = Duration::from_secs(600);

/// Holds one end of a connection to a set-up's algorithms.
pub(super) fn configure<C>(builder: Builder<C>, setup: &Setup, table: &Algorithms) -> Builder<C> {
    let builder = builder
        .algorithms(archive::narrowed(table, &setup.algorithms()))
        .groups([setup.group.info.name]);
    let Savings { known_issuers, kept_certificate } = setup.savings;
    let builder = builder.known_issuers(known_issuers).keep_certificates(kept_certificate);
    // As large as the protocol allows, for keys that the built-in table does not have.
    let builder = builder.resumption(false).max_message_size(16 << 20);
    // A handshake's CPU time is read from the thread that polls it.
    let builder = builder.offload_slow_steps(false);
    // No exchange of the lab pauses for long.
    builder.half_close_timeout(Duration::from_secs(60))
}
