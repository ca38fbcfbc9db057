//! The client's states, behind the encryption.

#![no_main]

use kemtls_fuzz_engine::{Script, Side, cross, give, mutate, run, seeds, write_seeds};
use libfuzzer_sys::{fuzz_crossover, fuzz_mutator, fuzz_target, fuzzer_mutate};

fuzz_target!(init: write_seeds(|| seeds(Side::Client)), |input| {
    run(Side::Client, &Script::read(input));
});

fuzz_mutator!(|buffer: &mut [u8], len: usize, max: usize, seed: u32| {
    give(&mutate(&buffer[..len], seed, &mut fuzzer_mutate), &mut buffer[..max])
});

fuzz_crossover!(|first: &[u8], second: &[u8], out: &mut [u8], seed: u32| {
    give(&cross(first, second, seed), out)
});
