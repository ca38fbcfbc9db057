//! Nothing wipes the stack, and a compiler may copy its leftovers to the heap in the unused part
//! of a value. So whether a search of all freed memory finds nothing depends on the compiler, and
//! `cargo test` ignores those tests. `cargo xtask extra-tests` runs them, as CI does.

use std::{
    collections::{BTreeSet, HashMap},
    fs,
    time::Duration,
};

use kemtls::{
    ALGORITHMS, TicketKeys,
    algorithms::{CryptoError, Kem, Random},
    pki::PrivateKey,
};
use kemtls_crypto::SystemRandom;
use kemtls_util::text::{from_hex, hex};

use crate::{heap::*, kit::*};

/// Secrets are looked for in pieces of this length, so any 15 bytes in a row are found.
const PIECE: usize = 8;

/// The names of the secrets of which a block holds a piece.
fn found(blocks: &[Vec<u8>], secrets: &[Named]) -> BTreeSet<String> {
    let (mut pieces, mut starts) = (HashMap::new(), vec![false; 1 << 16]);
    let start = |bytes: &[u8]| usize::from(bytes[0]) << 8 | usize::from(bytes[1]);
    for (name, secret) in secrets {
        for piece in secret.chunks_exact(PIECE) {
            pieces.insert(piece, name);
            starts[start(piece)] = true;
        }
    }
    assert!(!pieces.is_empty());
    let windows = blocks.iter().flat_map(|block| block.windows(PIECE));
    let windows = windows.filter(|window| starts[start(window)]);
    windows.filter_map(|window| pieces.get(window).copied().cloned()).collect()
}

#[track_caller]
fn assert_wiped(blocks: &[Vec<u8>], secrets: &[Named], what: &str) {
    assert_eq!(found(blocks, secrets), BTreeSet::new(), "{what}");
}

#[test]
fn the_search_finds_a_secret_in_a_vector_that_was_outgrown() {
    let secret: Vec<u8> = (100..132).collect();
    let blocks = freed_during(|| {
        let mut grown = std::hint::black_box(secret.clone());
        grown.reserve(100);
        std::hint::black_box(grown).leak();
    });
    assert_eq!(found(&blocks, &[("it".into(), secret)]), ["it".into()].into());
}

#[test]
fn loading_ticket_keys_frees_no_copy_of_a_prepared_secret() {
    let folder = tempfile::tempdir().unwrap();
    let (file, secret) = (folder.path().join("tickets"), [0xa7; 32]);
    fs::write(&file, format!("kemtls ticket keys 1\n0 {}\n", hex(secret))).unwrap();
    let blocks = freed_during(|| drop(TicketKeys::load(&file).unwrap()));
    assert!(blocks.contains(&vec![0; 64]) && !blocks.contains(&prepared(&secret)));
}

#[test]
fn a_loaded_mceliece_key_holds_its_public_key_once() {
    let kem = ALGORITHMS.kem("P256-McEliece348864").unwrap().kem;
    let stored = kem.generate(&mut SystemRandom).unwrap();
    let (len, held) = (kem.sizes().public_key, held_by(kem.load_private(&stored).unwrap()));
    assert!((len..len + 16_384).contains(&held), "{held}");
}

#[test]
#[ignore = "depends on the compiler"]
fn no_flow_frees_a_secret_of_its_key_schedule() {
    let blocks = freed_during(|| each_flow(|_| ()));
    assert_wiped(&blocks, &take_noted(), "the flows");
}

#[test]
#[ignore = "depends on the compiler"]
fn rotating_and_loading_ticket_keys_frees_no_secret() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("tickets");
    let blocks = freed_during(|| {
        for _ in 0..3 {
            TicketKeys::rotate(&file, Duration::ZERO).unwrap();
        }
        TicketKeys::load(&file).unwrap();
    });
    for line in fs::read_to_string(&file).unwrap().lines().skip(1) {
        let digits = line.split_once(' ').unwrap().1;
        let secret = from_hex(digits).unwrap();
        note("digits", digits.as_bytes());
        note("secret", &secret);
        note("prepared", &prepared(&secret));
    }
    assert_wiped(&blocks, &take_noted(), "ticket keys");
}

#[test]
#[ignore = "depends on the compiler"]
fn writing_and_loading_a_key_file_frees_no_secret() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("key");
    for name in [KEM, "ML-KEM-768", "ML-DSA-44", "MLDSA44-Ed25519", "Ed25519"] {
        let blocks = freed_during(|| {
            let key = PrivateKey::generate(ALGORITHMS.key_algorithm(name).unwrap()).unwrap();
            let pem = key.to_pem();
            fs::write(&file, &*pem).unwrap();
            let key = PrivateKey::load(&file).unwrap();
            let stored = key.decapsulation_key().map(|key| key.private_key());
            note("stored", &stored.unwrap_or_else(|| key.signing_key().unwrap().private_key()));
            // Past the first line and the algorithm, which are not secret.
            note("PEM", &pem[60..92]);
        });
        assert_wiped(&blocks, &take_noted(), name);
    }
}

struct NotingRandom;

impl Random for NotingRandom {
    fn fill(&mut self, bytes: &mut [u8]) -> Result<(), CryptoError> {
        SystemRandom.fill(bytes).inspect(|()| note("randomness", bytes))
    }
}

/// What is drawn and then published, such as a salt, is no secret.
fn secrets_among_noted(public: &[Vec<u8>]) -> Vec<Named> {
    let noted = take_noted();
    let pieces = noted
        .iter()
        .flat_map(|(name, secret)| secret.chunks_exact(PIECE).map(move |piece| (name, piece)));
    let is_public =
        |piece: &[u8]| public.iter().any(|it| it.windows(PIECE).any(|part| part == piece));
    pieces
        .filter(|(_, piece)| !is_public(piece))
        .map(|(name, piece)| (name.clone(), piece.into()))
        .collect()
}

#[test]
#[ignore = "depends on the compiler"]
fn no_kem_frees_a_seed_or_a_shared_secret() {
    let groups = ALGORITHMS.groups.iter().map(|row| (&row.info, row.kem));
    let rows = groups.chain(ALGORITHMS.kems.iter().map(|row| (&row.info, row.kem)));
    // The larger sets of a family run the same code.
    for (info, kem) in rows.filter(|(info, _)| info.level < 3 || info.name.contains("KEM768")) {
        let mut public = Vec::with_capacity(4);
        let blocks = freed_during(|| use_each_way(kem, &mut public));
        assert_wiped(&blocks, &secrets_among_noted(&public), info.name);
    }
}

fn use_each_way(kem: &'static dyn Kem, public: &mut Vec<Vec<u8>>) {
    let (sizes, random) = (kem.sizes(), &mut NotingRandom);
    let key = kem.load_private(&kem.generate(random).unwrap()).unwrap();
    let mut ciphertext = vec![0; sizes.ciphertext];
    kem.load_public(key.public_key()).unwrap().encapsulate(random, &mut ciphertext).unwrap();
    note("a shared secret", &key.decapsulate(&ciphertext).unwrap());
    public.extend([key.public_key().to_vec(), ciphertext.clone()]);

    let mut share = vec![0; sizes.public_key];
    let key = kem.ephemeral(random, &mut share).unwrap();
    kem.encapsulate(&share, random, &mut ciphertext).unwrap();
    note("a share's secret", &key.decapsulate(&ciphertext).unwrap());
    public.extend([share, ciphertext]);
}

#[test]
#[ignore = "depends on the compiler"]
fn no_signer_frees_a_seed() {
    // RSA draws nothing from us, and the larger sets of SLH-DSA run the same code.
    let rows = ALGORITHMS.signatures.iter().filter(|row| match row.info.name {
        "RSA" => false,
        name => !name.starts_with("SLH") || name.ends_with("128f"),
    });
    for row in rows {
        let mut public = Vec::with_capacity(2);
        let blocks = freed_during(|| {
            let stored = row.signer.generate(&mut NotingRandom).unwrap();
            let key = row.signer.load_private(&stored).unwrap();
            public.push(key.sign(&row.schemes[0], b"text", &mut NotingRandom).unwrap());
            public.push(key.public_key().to_vec());
        });
        assert_wiped(&blocks, &secrets_among_noted(&public), row.info.name);
    }
}
