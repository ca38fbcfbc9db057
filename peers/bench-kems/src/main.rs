//! Times key generation, encapsulation from the public key's bytes, and decapsulation with the key
//! just made. Each peer does the same through its own API, in alternate rounds on one thread.

use anyhow::{Context, Result, ensure};
use hqc_kem::{EncapsulationKey, Hqc128Params, Hqc192Params, Hqc256Params, HqcKem, HqcParams};
use kemtls_codes::{Kem, Kernel};
use kemtls_measure::{Ratio, median, timed};
use oqs::kem::Algorithm;

const ROUNDS: u8 = 41;
const EXCHANGES_PER_ROUND: u8 = 8;

/// Microseconds of key generation, encapsulation and decapsulation.
type Times = [f64; 3];

/// Makes an exchange from 64 bytes of seed, and adds to the times.
type Exchange<'a> = &'a dyn Fn(&[u8; 64], &mut Times) -> Result<()>;

fn main() -> Result<()> {
    kemtls_measure::main(run)
}

fn run() -> Result<Vec<Ratio>> {
    oqs::init();
    let fastest = Kernel::available().next().context("there is no kernel")?;
    eprintln!("{:<11}{:<10}{:>24}{:>24}", "µs", "kernel", "kemtls: key, enc, dec", "peer");
    let mut ratios = vec![
        compare("hqc1", Kem::HQC_1, fastest, &hqc::<Hqc128Params, 16>)?,
        compare("hqc3", Kem::HQC_3, fastest, &hqc::<Hqc192Params, 24>)?,
        compare("hqc5", Kem::HQC_5, fastest, &hqc::<Hqc256Params, 32>)?,
    ];
    for (name, kem, algorithm) in [
        ("bike1", Kem::BIKE_L1, Algorithm::BikeL1),
        ("bike3", Kem::BIKE_L3, Algorithm::BikeL3),
        ("bike5", Kem::BIKE_L5, Algorithm::BikeL5),
    ] {
        let peer = oqs::kem::Kem::new(algorithm)?;
        ratios.push(compare(name, kem, fastest, &|_, times| bike(&peer, times))?);
    }
    match Kernel::available().find(|kernel| kernel.name() == "avx2") {
        Some(avx2) => {
            ratios.push(compare("hqc1_avx2", Kem::HQC_1, avx2, &hqc::<Hqc128Params, 16>)?);
        }
        None => eprintln!("This CPU cannot run the avx2 kernel, so there is no hqc1_avx2."),
    }
    Ok(ratios)
}

fn compare(name: &'static str, kem: Kem, kernel: Kernel, peer: Exchange) -> Result<Ratio> {
    let kemtls: Exchange = &|seed, times| ours(kem.with_kernel(kernel), seed, times);
    let mut rounds = Vec::new();
    for round in 0..ROUNDS {
        let mut times = [Times::default(); 2];
        for (exchange, times) in [kemtls, peer].into_iter().zip(&mut times) {
            for number in 0..EXCHANGES_PER_ROUND {
                exchange(&std::array::from_fn(|i| [round, number, i as u8][i % 3]), times)?;
            }
        }
        rounds.push(times.map(|times| times.map(|time| time / f64::from(EXCHANGES_PER_ROUND))));
    }

    let steps = |side: usize| {
        let step = |step| format!("{:>8.0}", median(rounds.iter().map(|round| round[side][step])));
        [0, 1, 2].map(step).concat()
    };
    eprintln!("{name:<11}{:<10}{}{}", kernel.name(), steps(0), steps(1));
    let totals = rounds.iter().map(|round| round.map(|times| times.iter().sum::<f64>()));
    Ok(Ratio::of_costs(name, "µs", totals))
}

fn ours(kem: Kem, seed: &[u8; 64], [generate, encapsulate, decapsulate]: &mut Times) -> Result<()> {
    let key = timed(generate, || kem.private_key(&seed[..kem.seed_len()]))?;
    let (ciphertext, sent) = timed(encapsulate, || {
        let mut ciphertext = vec![0; kem.ciphertext_len()];
        let public_key = kem.public_key(key.public_key())?;
        let sent = public_key.encapsulate(&seed[..kem.randomness_len()], &mut ciphertext)?;
        anyhow::Ok((ciphertext, sent))
    })?;
    // The key goes too, since wiping it is part of the work.
    let received = timed(decapsulate, move || key.decapsulate(&ciphertext))?;
    ensure!(sent.as_bytes() == received.as_bytes(), "{kem:?} lost its secret");
    Ok(())
}

/// `hqc-kem` has HQC v5.0, of the same sizes, and keeps no expanded key.
fn hqc<P: HqcParams, const MESSAGE_LEN: usize>(
    seed: &[u8; 64],
    [generate, encapsulate, decapsulate]: &mut Times,
) -> Result<()> {
    let (key_seed, salt) = (seed[..32].try_into()?, seed[48..].try_into()?);
    let (public_key, key) = timed(generate, || HqcKem::<P>::generate_key_deterministic(key_seed));
    let (ciphertext, sent) = timed(encapsulate, || {
        EncapsulationKey::<P>::try_from(public_key.as_ref())?
            .encapsulate_deterministic(&seed[..MESSAGE_LEN], salt)
    })?;
    let received = timed(decapsulate, move || key.decapsulate(&ciphertext));
    ensure!(sent == received, "hqc-kem lost its secret");
    Ok(())
}

/// liboqs takes no seed for BIKE, and so makes two calls for random bytes that we do not.
fn bike(kem: &oqs::kem::Kem, [generate, encapsulate, decapsulate]: &mut Times) -> Result<()> {
    let (public_key, key) = timed(generate, || kem.keypair())?;
    let (ciphertext, sent) = timed(encapsulate, || kem.encapsulate(&public_key))?;
    let received = timed(decapsulate, move || kem.decapsulate(&key, &ciphertext))?;
    ensure!(sent == received, "liboqs lost its secret");
    Ok(())
}
