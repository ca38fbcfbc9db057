//! Proving plus verifying with 256 parties, against the time of 10 MB of SHAKE128 in `sha3` 0.11.

use std::hint::black_box;

use anyhow::Result;
use kemtls_bench_possession::{prove_and_verify, threads, wall};
use kemtls_measure::{Ratio, timed};
use kemtls_pop::{Kernel, Parameters};
use sha3::{Shake128, digest::ExtendableOutput};

fn main() -> Result<()> {
    kemtls_measure::main(|| {
        eprintln!("kernel: {:?}", Kernel::fastest());
        let ml_kem = Parameters::new("ML-KEM-768", 256)?;
        let frodo = Parameters::new("FrodoKEM-640", 256)?;
        let message = vec![0xa5; 10_000_000];
        let yardstick = || {
            cpu(|| {
                Shake128::digest_xof(black_box(&message), black_box(&mut [0; 32]));
                Ok(())
            })
        };
        let on_one_core = |parameters| move || cpu(|| prove_and_verify(parameters, threads(1)));
        let both = |count| {
            let work = move || {
                [ml_kem, frodo].into_iter().try_for_each(|p| prove_and_verify(p, threads(count)))
            };
            move || Ok(wall(work)?.0)
        };
        Ok(vec![
            compare("mlkem768", 21, on_one_core(ml_kem), yardstick)?,
            compare("frodo640", 11, on_one_core(frodo), yardstick)?,
            compare("two_threads", 11, both(2), both(1))?,
        ])
    })
}

/// Milliseconds of this thread's CPU time.
fn cpu(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let mut microseconds = 0.0;
    timed(&mut microseconds, work)?;
    Ok(microseconds / 1e3)
}

/// Interleaves the two, after a round that warms up.
fn compare(
    name: &'static str,
    rounds: usize,
    ours: impl Fn() -> Result<f64>,
    theirs: impl Fn() -> Result<f64>,
) -> Result<Ratio> {
    let times = (0..=rounds).map(|_| Ok([ours()?, theirs()?])).collect::<Result<Vec<_>>>()?;
    Ok(Ratio::of_costs(name, "ms", times.into_iter().skip(1)))
}
