//! The client's and the server's states, behind the encryption.
//!
//! An input is a [`Script`]: a set-up, then what the peer sends and what the program does. The
//! cryptography is transparent, so the script holds plaintext, and a Finished that is right in one
//! transcript is right in all. Only the engine's own checks then stand in a bad peer's way.

mod crypto;
mod flows;
pub mod heap;
mod mutate;
mod order;
mod party;
mod run;
mod script;

pub use crypto::SUITES;
pub use flows::seeds;
pub use mutate::{Mutate, cross, mutate, mutate_bytes};
pub use run::run;
pub use script::Script;

/// The side under test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Client,
    Server,
}

/// Writes the seeds where `KEMTLS_FUZZ_SEEDS` says, if it is set, and ends the process.
pub fn write_seeds(seeds: impl FnOnce() -> Vec<(String, Vec<u8>)>) {
    let Some(folder) = std::env::var_os("KEMTLS_FUZZ_SEEDS") else { return };
    std::fs::create_dir_all(&folder).unwrap();
    for (name, bytes) in seeds() {
        std::fs::write(std::path::Path::new(&folder).join(name), bytes).unwrap();
    }
    std::process::exit(0);
}

/// Hands a changed input back to libFuzzer.
pub fn give(changed: &[u8], buffer: &mut [u8]) -> usize {
    let len = changed.len().min(buffer.len());
    buffer[..len].copy_from_slice(&changed[..len]);
    len
}
