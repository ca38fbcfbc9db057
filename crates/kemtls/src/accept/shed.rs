//! The reasons for which a server turns a connection away.

use std::fmt;

use crate::Setting;

/// Why an [`Admission`](super::Admission) refused a connection, or ended one to make room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shed {
    /// The server was full, and no connection had to give way to this new one.
    #[non_exhaustive]
    Refused {
        /// The most connections at a time.
        limit: usize,
    },
    /// The server was full, and this was its oldest unfinished handshake.
    #[non_exhaustive]
    OldestHandshake {
        /// The most connections at a time.
        limit: usize,
    },
    /// The server was full, and this was the oldest connection of the address with the most.
    #[non_exhaustive]
    BusiestAddress {
        /// The most connections at a time.
        limit: usize,
    },
    /// Too many handshakes were under way, and this was the oldest.
    #[non_exhaustive]
    TooManyHandshakes {
        /// The most handshakes at a time.
        limit: usize,
    },
    /// A listener could not accept, most likely for want of descriptors, and this handshake had
    /// been under way for a second or more.
    OutOfDescriptors,
}

impl Shed {
    /// The limit that was reached, if it is one of ours.
    pub fn setting(self) -> Option<Setting> {
        match self {
            Self::Refused { .. } | Self::OldestHandshake { .. } | Self::BusiestAddress { .. } => {
                Some(Setting::MaxConnections)
            }
            Self::TooManyHandshakes { .. } => Some(Setting::MaxHandshakes),
            Self::OutOfDescriptors => None,
        }
    }
}

impl fmt::Display for Shed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (what, limit) = match self {
            Self::Refused { limit } => ("refused: too many connections are open", limit),
            Self::OldestHandshake { limit } => {
                ("the unfinished handshake made room for a newer connection", limit)
            }
            Self::BusiestAddress { limit } => {
                ("the connection was closed to make room for another address", limit)
            }
            Self::TooManyHandshakes { limit } => {
                ("the handshake was ended as the oldest of too many", limit)
            }
            Self::OutOfDescriptors => {
                return f.write_str("the unfinished handshake was ended to free a descriptor");
            }
        };
        write!(f, "{what}; the limit is {limit}")
    }
}

impl std::error::Error for Shed {}
