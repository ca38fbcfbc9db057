//! The milliseconds of proving and of verifying with 256 parties on one thread, and how much faster
//! two threads are.

use anyhow::Result;
use kemtls_bench_possession::{prove, prove_and_verify, threads, verify, wall};
use kemtls_measure::{Figure, Ratio, median, timed};
use kemtls_pop::{Kernel, Parameters};

const ROUNDS: usize = 21;

fn main() -> Result<()> {
    kemtls_measure::main(|| {
        eprintln!("kernel: {:?}", Kernel::fastest());
        let ml_kem = Parameters::new("ML-KEM-768", 256)?;
        let frodo = Parameters::new("FrodoKEM-640", 256)?;
        let mut figures = Vec::new();
        figures.extend(on_one_thread(["mlkem768_prove_ms", "mlkem768_verify_ms"], ml_kem)?);
        figures.extend(on_one_thread(["frodo640_prove_ms", "frodo640_verify_ms"], frodo)?);

        let both = |count| {
            let work = |set| prove_and_verify(set, threads(count));
            wall(|| work(ml_kem).and_then(|()| work(frodo))).map(|(time, ())| time)
        };
        let rounds = after_a_warm_up(|| Ok([both(2)?, both(1)?]))?;
        figures.push(Ratio::of_costs("two_threads", "ms", rounds).against("one thread").into());
        Ok(figures)
    })
}

/// The median CPU times of proving, which includes making the key, and of verifying.
fn on_one_thread(names: [&'static str; 2], set: Parameters) -> Result<[Figure; 2]> {
    let rounds = after_a_warm_up(|| {
        let [mut proving, mut verifying] = [0.0; 2];
        let key = timed(&mut proving, || prove(set, threads(1)))?;
        timed(&mut verifying, || verify(set, &key, threads(1)))?;
        Ok([proving, verifying].map(|microseconds| microseconds / 1e3))
    })?;
    Ok([0, 1].map(|i| Figure::Milliseconds(names[i], median(rounds.iter().map(|round| round[i])))))
}

fn after_a_warm_up(round: impl Fn() -> Result<[f64; 2]>) -> Result<Vec<[f64; 2]>> {
    round()?;
    (0..ROUNDS).map(|_| round()).collect()
}
