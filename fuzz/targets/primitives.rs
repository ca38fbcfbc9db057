//! Keys, ciphertexts, signatures and proofs of every algorithm.
//!
//! These are long, and refused at once unless their length is exact. So an input is a row, and a
//! list of changes to a valid value of that row.

#![no_main]

use std::sync::{LazyLock, OnceLock};

use kemtls_crypto::{ALGORITHMS, SystemRandom};
use kemtls_fuzz::{Seeds, seed, told};
use kemtls_micro::{ML_KEM_512, ML_KEM_768, ML_KEM_1024};
use kemtls_pop::{Options, Parameters, ProvenKey};
use kemtls_traits::*;

kemtls_fuzz::target!(seeds, run);

const PUBLIC_KEY: u8 = 0;
const CIPHERTEXT: u8 = 1;
const PRIVATE_KEY: u8 = 2;
const SIGNATURE: u8 = 3;
const SIGNING_KEY: u8 = 4;
const MICRO: u8 = 5;
const PROOF: u8 = 6;
const SEEDLESS_KEY: u8 = 7;

fn run(parser: u8, bytes: &[u8]) {
    let [row, changes @ ..] = bytes else { return };
    let row = usize::from(*row);
    match parser % 8 {
        PUBLIC_KEY => KEMS[row % KEMS.len()].public_key(changes),
        CIPHERTEXT => KEMS[row % KEMS.len()].ciphertext(changes),
        PRIVATE_KEY => KEMS[row % KEMS.len()].private_key(changes),
        SIGNATURE => SIGNERS[row % SIGNERS.len()].signature(changes),
        SIGNING_KEY => SIGNERS[row % SIGNERS.len()].private_key(changes),
        MICRO => micro(row % 3, changes),
        PROOF => proof(row % PROVEN.len(), changes),
        _ => seedless_key(row % PROVEN.len(), changes),
    }
}

/// Applies changes to a valid value. Each has five bytes: its kind, a value, and an offset from
/// the start or from the end.
fn changed(valid: &[u8], changes: &[u8]) -> Vec<u8> {
    let mut bytes = valid.to_vec();
    for &[kind, value, high, middle, low] in changes.as_chunks().0.iter().take(16) {
        let len = bytes.len();
        let at = u32::from_be_bytes([0, high, middle, low]) as usize % len.max(1);
        let at = if kind & 0x80 == 0 { at } else { len.saturating_sub(at + 1) };
        let run = 1 << (kind >> 3 & 15);
        match kind & 7 {
            0 if len > 0 => bytes[at] ^= value,
            1 | 2 => bytes[at..len.min(at + run)].fill(value),
            3 => bytes[at..len.min(at + run)].fill(0),
            4 => bytes[at..len.min(at + run)].fill(0xff),
            5 => bytes.truncate(at),
            6 => bytes.insert(at, value),
            _ => drop(bytes.drain(at..len.min(at + 1))),
        }
    }
    bytes
}

/// Changes one of two values. The first byte of `changes` picks which.
fn one_changed(valid: [&[u8]; 2], changes: &[u8]) -> [Vec<u8>; 2] {
    let (which, changes) = changes.split_first().unwrap_or((&0, &[]));
    let mut both = valid.map(<[u8]>::to_vec);
    both[usize::from(which & 1)] = changed(valid[usize::from(which & 1)], changes);
    both
}

struct KemRow {
    kem: &'static dyn Kem,
    /// Whether any change to a ciphertext changes the secret. A group need not do so, as it leaves
    /// it to the transcript to tell two encodings of one point apart.
    binds_ciphertext: bool,
    valid: OnceLock<Exchange>,
}

struct Exchange {
    key: Box<dyn DecapsulationKey>,
    ciphertext: Vec<u8>,
    secret: SecretBytes,
}

/// All groups and KEMs, but only the smallest Classic McEliece: its other sets differ only in size.
static KEMS: LazyLock<Vec<KemRow>> = LazyLock::new(|| {
    let groups = ALGORITHMS.groups.iter().map(|row| (row.kem, false));
    let rows = groups.chain(ALGORITHMS.kems.iter().map(|row| (row.kem, true)));
    let rows = rows.filter(|(kem, _)| kem.sizes().public_key < 300_000);
    rows.map(|(kem, binds_ciphertext)| KemRow { kem, binds_ciphertext, valid: OnceLock::new() })
        .collect()
});

impl KemRow {
    fn valid(&self) -> &Exchange {
        self.valid.get_or_init(|| {
            let key =
                self.kem.load_private(&self.kem.generate(&mut SystemRandom).unwrap()).unwrap();
            let mut ciphertext = vec![0; self.kem.sizes().ciphertext];
            let secret = self.kem.encapsulate(key.public_key(), &mut SystemRandom, &mut ciphertext);
            Exchange { key, ciphertext, secret: secret.unwrap() }
        })
    }

    /// `load_public` must accept exactly the keys that `encapsulate` accepts.
    fn public_key(&self, changes: &[u8]) {
        let key = changed(self.valid().key.public_key(), changes);
        let mut ciphertext = vec![0; self.kem.sizes().ciphertext];
        let direct = self.kem.encapsulate(&key, &mut SystemRandom, &mut ciphertext);
        let loaded = self.kem.load_public(&key);
        let loaded = loaded.and_then(|key| key.encapsulate(&mut SystemRandom, &mut ciphertext));
        assert_eq!(direct.is_ok(), loaded.is_ok());
        assert!(direct.is_err() || key.len() == self.kem.sizes().public_key);
    }

    fn ciphertext(&self, changes: &[u8]) {
        let valid = self.valid();
        let ciphertext = changed(&valid.ciphertext, changes);
        let secret = valid.key.decapsulate(&ciphertext);
        assert!(secret.is_err() || ciphertext.len() == valid.ciphertext.len());
        let is_same = secret.as_deref() == Ok(&*valid.secret);
        if self.binds_ciphertext {
            assert_eq!(is_same, ciphertext == valid.ciphertext);
        } else {
            // A key share has an implementation of its own.
            let mut share = vec![0; self.kem.sizes().public_key];
            let key = self.kem.ephemeral(&mut SystemRandom, &mut share).unwrap();
            assert_eq!(key.decapsulate(&ciphertext).is_ok(), secret.is_ok());
        }
    }

    fn private_key(&self, changes: &[u8]) {
        let valid = self.valid();
        let stored = changed(&valid.key.private_key(), changes);
        // Loading a Classic McEliece key of the right length generates it again, which is too slow.
        if self.kem.sizes().exceeds_key_share() && stored.len() == valid.key.private_key().len() {
            return;
        }
        if let Some(key) = told(self.kem.load_private(&stored)) {
            assert_eq!(self.kem.public_key(&key.private_key()).unwrap(), key.public_key());
            told(key.decapsulate(&valid.ciphertext));
        }
    }
}

struct SignerRow(&'static SignatureAlgorithm, OnceLock<(Box<dyn SigningKey>, Vec<u8>)>);

/// The signatures, with the archive's hybrids, whose encoding is ours. SLH-DSA signs slowly, so
/// only one of its sets is here.
static SIGNERS: LazyLock<Vec<SignerRow>> = LazyLock::new(|| {
    let mut table = ALGORITHMS.clone();
    kemtls_archive::extend(&mut table);
    let rows = table.signatures.iter().filter(|row| match row.info.name {
        name if name.contains("SLH") => name.ends_with("SHA2-128f"),
        name if name.contains("SPHINCS") => false,
        _ => !kemtls_archive::contains(&row.info) || row.info.family == Family::Hybrid,
    });
    rows.map(|row| SignerRow(row, OnceLock::new())).collect()
});

impl SignerRow {
    fn scheme(&self) -> &'static SignatureScheme {
        self.0.schemes.iter().find(|scheme| scheme.signs_handshakes).unwrap()
    }

    fn valid(&self) -> &(Box<dyn SigningKey>, Vec<u8>) {
        self.1.get_or_init(|| {
            let signer = self.0.signer;
            let key = signer.load_private(&signer.generate(&mut SystemRandom).unwrap()).unwrap();
            let signature = key.sign(self.scheme(), b"message", &mut SystemRandom).unwrap();
            (key, signature)
        })
    }

    fn signature(&self, changes: &[u8]) {
        let (key, valid) = self.valid();
        let [public, signature] = one_changed([key.public_key(), valid], changes);
        let verifies = self.scheme().verifier.verify(&public, b"message", &signature).is_ok();
        // The archive's Falcon also takes a signature with padding.
        if public == key.public_key() && !kemtls_archive::contains(&self.0.info) {
            assert_eq!(verifies, signature == *valid, "{}", self.0);
        }
    }

    fn private_key(&self, changes: &[u8]) {
        let stored = changed(&self.valid().0.private_key(), changes);
        if let Some(key) = told(self.0.signer.load_private(&stored)) {
            let again = self.0.signer.load_private(&key.private_key()).unwrap();
            assert_eq!(again.public_key(), key.public_key());
        }
    }
}

/// Compares the small-memory ML-KEM with the table's.
fn micro(level: usize, changes: &[u8]) {
    let ours = [ML_KEM_512, ML_KEM_768, ML_KEM_1024][level];
    let theirs = ALGORITHMS.kem(["ML-KEM-512", "ML-KEM-768", "ML-KEM-1024"][level]).unwrap().kem;
    let mut buffer = vec![0; ours.private_key_len()];
    let key = ours.generate_from_seed(&[1; 64], &mut buffer).unwrap();
    let (mut valid, mut secret) = (vec![0; ours.ciphertext_len()], [0; 32]);
    key.public_key().encapsulate_from_seed(&[2; 32], &mut valid, &mut secret).unwrap();

    let [public, ciphertext] = one_changed([key.public_key().as_bytes(), &valid], changes);
    let expected = theirs.decapsulate(&[&[0x80, 64][..], &[1; 64]].concat(), &ciphertext);
    let found = key.decapsulate(&ciphertext, &mut secret).map(|()| &secret[..]);
    assert_eq!(found.ok(), expected.as_deref().ok());
    let takes = theirs.encapsulate(&public, &mut SystemRandom, &mut valid).is_ok();
    let sent = ours.public_key(&public);
    let sent = sent.and_then(|key| key.encapsulate_from_seed(&[2; 32], &mut valid, &mut secret));
    assert_eq!(sent.is_ok(), takes);
    if let Some(key) = told(ours.private_key(&changed(key.as_bytes(), changes))) {
        key.decapsulate(&valid, &mut secret).unwrap();
    }
}

const PROVEN: [&str; 4] = ["ML-KEM-512", "MLKEM768-X25519", "P256-MLKEM512", "FrodoKEM-640"];

fn proven(row: usize) -> (&'static ProvenKey, Parameters, Options) {
    static VALID: [OnceLock<ProvenKey>; PROVEN.len()] = [const { OnceLock::new() }; PROVEN.len()];
    let (set, options) =
        (Parameters::new(PROVEN[row], 32).unwrap(), Options::default().with_threads(1));
    let valid = VALID[row]
        .get_or_init(|| kemtls_pop::generate(set, b"1", options).unwrap().prove(b"2").unwrap());
    (valid, set, options)
}

/// A key that comes with a proof has no seed, and so is read and checked in its expanded form.
fn seedless_key(row: usize, changes: &[u8]) {
    let (valid, kem) = (proven(row).0, ALGORITHMS.kem(PROVEN[row]).unwrap().kem);
    let stored = changed(valid.private_key(), changes);
    let Some(key) = told(kem.load_private(&stored)) else {
        return assert!(stored != valid.private_key());
    };
    assert_eq!(kem.public_key(&key.private_key()).unwrap(), key.public_key());
    let mut ciphertext = vec![0; kem.sizes().ciphertext];
    kem.encapsulate(key.public_key(), &mut SystemRandom, &mut ciphertext).unwrap();
    key.decapsulate(&ciphertext).unwrap();
}

fn proof(row: usize, changes: &[u8]) {
    let (valid, set, options) = proven(row);
    let [key, proof] = one_changed([valid.public_key(), valid.proof()], changes);
    let verifies = told(kemtls_pop::verify(set, &key, b"1", b"2", &proof, options)).is_some();
    assert_eq!(verifies, key == valid.public_key() && proof == valid.proof());
}

fn seeds() -> Seeds {
    let mut seeds = Seeds::new();
    for parser in PUBLIC_KEY..=SEEDLESS_KEY {
        let count = match parser {
            PUBLIC_KEY | CIPHERTEXT | PRIVATE_KEY => KEMS.len(),
            SIGNATURE | SIGNING_KEY => SIGNERS.len(),
            MICRO => 3,
            _ => PROVEN.len(),
        };
        let which: &[&[u8]] =
            if matches!(parser, SIGNATURE | MICRO | PROOF) { &[&[0], &[1]] } else { &[&[]] };
        for (row, which) in (0..count).flat_map(|row| which.iter().map(move |one| (row, one))) {
            let input = [&[u8::try_from(row).unwrap()], *which, &[0, 1, 0, 0, 9]].concat();
            seeds.push(seed(seeds.len(), parser, input));
        }
    }
    seeds
}
