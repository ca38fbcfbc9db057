//! One key made, proved and verified, as both programs time it.

use std::time::Instant;

use anyhow::Result;
use kemtls_pop::{Options, Parameters, ProvenKey};

const CTX1: &[u8] = b"example.com";

pub fn threads(threads: usize) -> Options {
    Options::default().with_threads(threads)
}

pub fn prove(parameters: Parameters, options: Options) -> Result<ProvenKey> {
    let pending = kemtls_pop::generate(parameters, CTX1, options)?;
    let ctx2 = [CTX1, pending.public_key()].concat();
    Ok(pending.prove(&ctx2)?)
}

pub fn verify(parameters: Parameters, key: &ProvenKey, options: Options) -> Result<()> {
    let ctx2 = [CTX1, key.public_key()].concat();
    Ok(kemtls_pop::verify(parameters, key.public_key(), CTX1, &ctx2, key.proof(), options)?)
}

pub fn prove_and_verify(parameters: Parameters, options: Options) -> Result<()> {
    verify(parameters, &prove(parameters, options)?, options)
}

/// The milliseconds of wall time that `work` takes, and its result.
pub fn wall<T>(work: impl FnOnce() -> Result<T>) -> Result<(f64, T)> {
    let start = Instant::now();
    let result = work()?;
    Ok((start.elapsed().as_secs_f64() * 1e3, result))
}
