//! These are inside the crate because some fix the prover's coins, which no caller may.

mod agreement;
mod dishonest;
mod hybrids;
mod keys;
mod memory;
mod model;
mod sets;
mod stored;

use crate::{
    Error, Options, Parameters, ProvenKey, generate,
    prover::{Coins, commit},
    secret::Buffer,
    verify,
};

const CTX1: &[u8] = b"what is known before the key";
const CTX2: &[u8] = b"the whole request";

fn set(kem: &str, parties: u32) -> Parameters {
    Parameters::new(kem, parties).unwrap()
}

fn one_thread() -> Options {
    Options::default().with_threads(1)
}

fn fresh(parameters: Parameters) -> ProvenKey {
    generate(parameters, CTX1, Options::default()).unwrap().prove(CTX2).unwrap()
}

fn coins(parameters: Parameters, seed: u8) -> Coins {
    let mut draws = 0;
    let bytes = |len| {
        draws += 1;
        Ok(Buffer::concat(&[&model::shake(256, &[seed, draws], len)]))
    };
    Coins::draw(parameters, bytes).unwrap()
}

fn seeded(parameters: Parameters, seed: u8, options: Options) -> ProvenKey {
    commit(parameters, CTX1, options, coins(parameters, seed), None).unwrap().prove(CTX2).unwrap()
}

fn check(parameters: Parameters, public_key: &[u8], proof: &[u8]) -> Result<(), Error> {
    verify(parameters, public_key, CTX1, CTX2, proof, Options::default())
}

fn flipped(bytes: &[u8], bit: usize) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    bytes[bit / 8] ^= 1 << (bit % 8);
    bytes
}
