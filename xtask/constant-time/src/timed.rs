//! Times the real CPU on two classes of input, after dudect (ePrint 2016/1123).
//!
//! The classes are timed in pairs, one straight after the other, and a coin decides their order.
//! Without a leak each is then the slower in half the pairs, whatever else the machine is doing. So
//! this is a sign test, which assumes nothing about the noise.

use std::{hint::black_box, time::Instant};

use constant_time::{KEMS, Result, kernel};
use kemtls_codes::Kem;

use crate::{planted, stream};

/// The score, in standard deviations, that counts as a leak. Chance reaches it less than once in
/// 10^8 tests.
pub(crate) const LIMIT: f64 = 6.0;

/// Makes the work to be timed, from bytes that are fixed or fresh and from the class: 0 or 0xFF.
pub(crate) type Prepare<'a> = &'a dyn Fn(&[u8], u8) -> Result<Work>;
pub(crate) type Work = Box<dyn FnMut() -> Result<()>>;

pub(crate) fn run(name: &str, pairs: u32) -> Result<()> {
    let kernel = kernel(name)?;
    let planted = score(pairs, &rejection(Kem::HQC_1.with_kernel(kernel), true)?)?;
    println!("{name:<9}timed: a planted early exit scores {planted:.1}, and the limit is {LIMIT}");
    if planted <= LIMIT {
        return Err("the timing test missed the planted leak".into());
    }

    for kem in KEMS.map(|kem| kem.with_kernel(kernel)) {
        let mut scores = vec![
            ("encapsulation", score(pairs, &encapsulation(kem)?)?),
            ("decapsulation", score(pairs, &decapsulation(kem))?),
            ("rejection", score(pairs, &rejection(kem, false)?)?),
        ];
        // HQC's key generation shows which candidates it drops.
        if format!("{kem:?}").starts_with("BIKE") {
            scores.push(("key generation", score(pairs, &key_generation(kem))?));
        }
        let listed = scores.iter().map(|(what, score)| format!("{what} {score:.1}"));
        println!("{name:<9}timed: {kem:<8?} {}", listed.collect::<Vec<_>>().join(", "));
        if let Some((what, _)) = scores.iter().find(|(_, score)| *score > LIMIT) {
            return Err(format!("the time of {kem:?}'s {what} depends on a secret").into());
        }
    }
    Ok(())
}

/// How many standard deviations the count of pairs in which one class was slower lies from a half.
pub(crate) fn score(pairs: u32, prepare: Prepare) -> Result<f64> {
    let mut random = stream(&std::process::id().to_le_bytes());
    let fixed = random(128);
    let (mut lead, mut decided) = (0, 0);
    for _ in 0..pairs {
        let coin = random(1).iter().fold(0, |_, byte| (byte & 1).wrapping_neg());
        // Both classes take the same steps here, so that only their data differs.
        let mut work = |class: u8| {
            let mut bytes = random(fixed.len());
            bytes.iter_mut().zip(&fixed).for_each(|(byte, fixed)| *byte = (*byte & class) ^ fixed);
            prepare(&bytes, class)
        };
        let [first, second] = [work(coin)?, work(!coin)?].each_mut().map(|work| {
            let start = Instant::now();
            work().map(|()| start.elapsed())
        });
        let order = first?.cmp(&second?) as i32;
        lead += if coin == 0 { order } else { -order };
        decided += order.abs();
    }
    Ok(f64::from(lead.abs()) / f64::from(decided.max(1)).sqrt())
}

/// Times key generation from a fixed seed against that from fresh ones.
fn key_generation(kem: Kem) -> impl Fn(&[u8], u8) -> Result<Work> {
    move |bytes, _| {
        let seed = bytes.split_at(kem.seed_len()).0.to_vec();
        Ok(Box::new(move || keep(kem.private_key(&seed))))
    }
}

/// Times encapsulation with fixed randomness against that with fresh, for one public key.
fn encapsulation(kem: Kem) -> Result<impl Fn(&[u8], u8) -> Result<Work>> {
    let key = kem.private_key(&vec![1; kem.seed_len()])?;
    Ok(move |bytes: &[u8], _| {
        let public_key = kem.public_key(key.public_key())?;
        let randomness = bytes.split_at(kem.randomness_len()).0.to_vec();
        let mut ciphertext = vec![0; kem.ciphertext_len()];
        Ok(Box::new(move || keep(public_key.encapsulate(&randomness, &mut ciphertext))) as Work)
    })
}

/// Times decapsulation with a fixed key and message against that with fresh ones.
fn decapsulation(kem: Kem) -> impl Fn(&[u8], u8) -> Result<Work> {
    move |bytes, _| {
        let (seed, rest) = bytes.split_at(kem.seed_len());
        let key = kem.private_key(seed)?;
        let ciphertext = encapsulate(kem, key.public_key(), rest)?;
        Ok(Box::new(move || keep(key.decapsulate(&ciphertext))))
    }
}

/// Times, for one key, a valid ciphertext against one that is too damaged to decode.
fn rejection(kem: Kem, leak: bool) -> Result<impl Fn(&[u8], u8) -> Result<Work>> {
    let key = std::rc::Rc::new(kem.private_key(&vec![1; kem.seed_len()])?);
    Ok(move |bytes: &[u8], class: u8| {
        let (key, sound) = (key.clone(), encapsulate(kem, key.public_key(), bytes)?);
        let mut ciphertext = sound.clone();
        ciphertext.iter_mut().take(1024).for_each(|byte| *byte ^= class);
        Ok(Box::new(move || {
            if leak {
                planted::planted_early_exit(&ciphertext, &sound);
            }
            keep(key.decapsulate(&ciphertext))
        }) as Work)
    })
}

fn encapsulate(kem: Kem, public_key: &[u8], bytes: &[u8]) -> Result<Vec<u8>> {
    let mut ciphertext = vec![0; kem.ciphertext_len()];
    let randomness = bytes.split_at(kem.randomness_len()).0;
    kem.public_key(public_key)?.encapsulate(randomness, &mut ciphertext)?;
    Ok(ciphertext)
}

fn keep<T>(result: std::result::Result<T, kemtls_codes::Error>) -> Result<()> {
    black_box(result?);
    Ok(())
}
