//! What the real binary gives away: by the instructions that it runs, by the addresses that it
//! touches, and by what it leaves on its stack.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use aws_lc_rs::digest::{SHA3_512, digest};
use serde_json::Value;

use super::{elf::Image, emulator::bytes, kems::Emulated};
use crate::vectors::micro::Operations;

const OPERATIONS: [&str; 3] = ["key generation", "encapsulation", "decapsulation"];

/// Runs each operation with several keys and messages, and decapsulation with damaged ciphertexts
/// too. Gives a line for each fault.
pub(super) fn of_kem(emulated: &mut Emulated) -> Result<Vec<String>> {
    emulated.trace = true;
    let (mut faults, mut first) = (BTreeSet::new(), None);
    // A message of zeros and one of ones take each side of any branch on its bits.
    for (number, filling) in [(1, Some(0)), (2, Some(0xFF)), (3, None)] {
        let seed = hash(&[&[number]]);
        let message = filling.map_or_else(|| hash(&[&seed])[..32].into(), |byte| vec![byte; 32]);
        let (public_key, private_key) = emulated.generate(&seed)?;
        let (mut ciphertext, secret) = emulated.encapsulate(&public_key, &message)?;
        ensure!(emulated.decapsulate(&private_key, &ciphertext)? == secret, "a secret is wrong");
        let mut calls: Vec<_> = emulated.last.clone().into_iter().enumerate().collect();
        let first = first.get_or_insert_with(|| emulated.last.clone());

        let at = usize::from(number - 1) * (ciphertext.len() - 1) / 2;
        ciphertext[at] ^= 0x10;
        let rejection = emulated.decapsulate(&private_key, &ciphertext)?;
        ensure!(rejection != secret, "a damaged ciphertext was accepted");
        calls.push((2, emulated.last[2].clone()));

        let rank = (emulated.kem.level() / 256) as u8;
        let noise_seed = hash(&[&seed[..32], &[rank]]).split_off(32);
        let secret_and_coins = hash(&[&message, &private_key[private_key.len() - 64..][..32]]);
        let secrets = [&seed, &noise_seed, &secret_and_coins, &rejection, &private_key[..384]];
        let secrets = secrets.into_iter().chain(filling.is_none().then_some(&*message));
        let words: BTreeSet<_> = secrets.flat_map(|secret| secret.chunks(4)).collect();

        for (operation, call) in &calls {
            let name = OPERATIONS[*operation];
            if let Some(places) = difference(emulated.program.image, &first[*operation], call) {
                faults.insert(format!("the trace of {name} depends on a secret, in {places}"));
            }
            if bytes(call, "stack").windows(4).any(|word| words.contains(word)) {
                faults.insert(format!("{name} leaves a secret on the stack"));
            }
        }
    }
    emulated.trace = false;
    Ok(faults.into_iter().collect())
}

/// Runs encapsulation and decapsulation with one key and two messages, after which no word of the
/// stack may differ. That finds what the compiler has spilled of a secret's derivation.
pub(super) fn on_the_stack(emulated: &mut Emulated) -> Result<Vec<String>> {
    let (public_key, private_key) = emulated.generate(&hash(&[]))?;
    let mut stacks = |message| -> Result<_> {
        let (ciphertext, _) = emulated.encapsulate(&public_key, &[message; 32])?;
        emulated.decapsulate(&private_key, &ciphertext)?;
        Ok(emulated.last.each_ref().map(|call| bytes(call, "stack")))
    };
    let runs = OPERATIONS.iter().zip(stacks(1)?).zip(stacks(2)?);
    let faults = runs.filter_map(|((name, first), second)| {
        let depth = first.len() - first.iter().zip(second).position(|(a, b)| *a != b)?;
        Some(format!("{name} leaves something made from a secret on the stack, {depth} bytes down"))
    });
    Ok(faults.collect())
}

pub(super) fn finds_the_planted(emulated: &mut Emulated) -> Result<()> {
    let faults = of_kem(emulated)?.join("; ");
    let traces = OPERATIONS.map(|name| format!("trace of {name}"));
    for planted in traces.iter().map(String::as_str).chain(["key generation leaves"]) {
        ensure!(faults.contains(planted), "a planted fault went unseen: {planted:?} in {faults:?}");
    }
    eprintln!("a planted branch, table look-up, division and unwiped seed are each caught");
    Ok(())
}

/// The functions in which two traces differ, if they do.
pub(super) fn difference(image: &Image, a: &Value, b: &Value) -> Option<String> {
    let (a, b) = (&a["trace"], &b["trace"]);
    let places = [a, b].map(|trace| trace["places"].as_object().expect("no trace was taken"));
    let addresses = places.iter().flat_map(|places| places.keys());
    let differing = addresses.filter(|at| places[0].get(*at) != places[1].get(*at));
    let names: BTreeSet<_> = differing.map(|at| image.name_at(at.parse().unwrap())).collect();
    (a != b).then(|| Vec::from_iter(names).join(", "))
}

fn hash(parts: &[&[u8]]) -> Vec<u8> {
    digest(&SHA3_512, &parts.concat()).as_ref().into()
}
