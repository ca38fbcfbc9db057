//! Has other libraries decapsulate with keys that came with a proof. They get only the private key.

use std::{fs, path::Path, process::Command};

use anyhow::{Context, Result, ensure};
use frodo_kem::hazmat::{
    Ciphertext, DecryptionKey, FrodoKem640Shake, FrodoKem976Shake, FrodoKem1344Shake, Kem,
};
use kemtls_crypto::{ALGORITHMS, SystemRandom};

use super::languages::{Key, scratch};
use crate::{install, tools};

pub(super) fn check(keys: &[Key]) -> Result<()> {
    let openssl = install::openssl()?;
    for Key { parameters, public, private } in keys {
        let name = parameters.kem();
        let kem = ALGORITHMS.kem(name).context("no such row")?.kem;
        let mut ciphertext = vec![0; kem.sizes().ciphertext];
        let sent = kem.encapsulate(public, &mut SystemRandom, &mut ciphertext)?;
        let (library, received) = match name {
            "ML-KEM-512" => ("OpenSSL", by_openssl(&openssl, 1, private, &ciphertext)?),
            "ML-KEM-768" => ("OpenSSL", by_openssl(&openssl, 2, private, &ciphertext)?),
            "ML-KEM-1024" => ("OpenSSL", by_openssl(&openssl, 3, private, &ciphertext)?),
            "FrodoKEM-640" => ("frodo-kem", by_frodo::<FrodoKem640Shake>(private, &ciphertext)),
            "FrodoKEM-976" => ("frodo-kem", by_frodo::<FrodoKem976Shake>(private, &ciphertext)),
            "FrodoKEM-1344" => ("frodo-kem", by_frodo::<FrodoKem1344Shake>(private, &ciphertext)),
            _ => ("kemtls-crypto", kem.decapsulate(private, &ciphertext)?.to_vec()),
        };
        ensure!(received == *sent, "{library} finds another secret with a generated {name} key");
        println!("{name:<36}{library} decapsulates");
    }
    Ok(())
}

/// Decapsulates with OpenSSL. `arc` is the last number of the algorithm's OID.
fn by_openssl(openssl: &Path, arc: u8, private: &[u8], ciphertext: &[u8]) -> Result<Vec<u8>> {
    let long = |tag: u8, content: &[u8]| {
        [&[tag, 0x82][..], &(content.len() as u16).to_be_bytes(), content].concat()
    };
    let start = [2, 1, 0, 0x30, 11, 6, 9, 0x60, 0x86, 0x48, 1, 0x65, 3, 4, 4, arc];
    fs::write(scratch("key"), long(0x30, &[&start[..], &long(4, private)].concat()))?;
    fs::write(scratch("ciphertext"), ciphertext)?;
    let run = |line: &str| {
        tools::output(Command::new(openssl).current_dir(scratch("")).args(line.split(' ')))
    };
    ensure!(run("pkey -inform DER -in key -check -noout")?.contains("Key is valid"));
    run("pkeyutl -decap -keyform DER -inkey key -in ciphertext -secret secret")?;
    Ok(fs::read(scratch("secret"))?)
}

fn by_frodo<K: Kem>(private: &[u8], ciphertext: &[u8]) -> Vec<u8> {
    let key = DecryptionKey::<K>::from_slice(private).unwrap();
    let ciphertext = Ciphertext::<K>::from_slice(ciphertext).unwrap();
    K::default().decapsulate(&key, &ciphertext).0.as_ref().to_vec()
}
