//! What the tests share: certificates, the flows, and a link on which a meddler can sit.

pub mod crypto;
mod custom;
mod end;
mod flows;
mod item;
mod link;
pub mod own_kem;
mod parties;

pub use custom::*;
pub use end::{End, KeyLog};
pub use flows::*;
pub use item::*;
pub use kemtls::{Alert, ClientConfig, Protocol, ServerConfig};
pub use kemtls_proto::ClientAuth;
pub use link::{Link, Record};
pub use parties::*;

/// A xorshift generator, so that a test makes the same choices in each run.
pub struct Seeded(u64);

impl Seeded {
    pub fn new(seed: u64) -> Self {
        Self(seed.wrapping_mul(0x9E37_79B9_7F4A_7C15) | 1)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 16) as usize % bound
    }

    pub fn bytes(&mut self, len: usize) -> Vec<u8> {
        (0..len).map(|_| self.below(256) as u8).collect()
    }
}

#[track_caller]
pub fn assert_says(error: impl ToString, part: &str) {
    let text = error.to_string();
    assert!(text.contains(part), "{text:?} does not say {part:?}");
}

pub fn contains(bytes: &[u8], part: &[u8]) -> bool {
    bytes.windows(part.len()).any(|window| window == part)
}
