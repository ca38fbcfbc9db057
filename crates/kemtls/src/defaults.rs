//! The limits that hold unless a [`Builder`](crate::Builder) sets others, for programs that offer
//! them as settings of their own.

use std::time::Duration;

use kemtls_proto::Settings;

/// How long a stream waits for the peer's Finished.
pub const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// The most handshakes that an acceptor runs at a time.
pub const MAX_HANDSHAKES: usize = 512;

/// The most bytes in one of the peer's handshake messages.
pub const MAX_MESSAGE_SIZE: usize = Settings::DEFAULT_MAX_MESSAGE_SIZE;

/// The most bytes in the peer's Certificate message, where Classic McEliece is offered.
pub const MAX_CERTIFICATE_SIZE: usize = Settings::DEFAULT_MAX_CERTIFICATE_SIZE;

/// The most certificates in the peer's chain.
pub const MAX_CHAIN: usize = Settings::DEFAULT_MAX_CHAIN;

/// How long after a full handshake its session can be resumed.
pub const SESSION_LIFETIME: Duration = Settings::DEFAULT_SESSION_LIFETIME;

/// The most bytes of memory for the client certificates that a server keeps.
pub const MAX_KEPT_BYTES: usize = 64 * 1024 * 1024;
