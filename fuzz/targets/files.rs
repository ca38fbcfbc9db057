//! PEM, keys, and the other files that users and the CA keep.

#![no_main]

use std::{
    fs,
    sync::LazyLock,
    time::{Duration, SystemTime},
};

use kemtls::{ALGORITHMS, ClientConfig, Connection, TicketKeys};
use kemtls_ca::*;
use kemtls_fuzz::{FOLDER, Seeds, as_file, assert_printable, der, files_in, pki, seed, told};
use kemtls_micro::pdk;
use kemtls_pki::*;
use kemtls_traits::{Algorithms, KeyAlgorithm};

kemtls_fuzz::target!(seeds, run);

const KEY: u8 = 0;
const ANY_FILE: u8 = 1;
const CHALLENGE: u8 = 2;
const REVOCATION: u8 = 3;
const CA_FORMAT: u8 = 4;
const TICKET_KEYS: u8 = 5;
const TICKET: u8 = 6;
const CACHE: u8 = 7;
const DEVICE_KEYS: u8 = 8;

fn run(parser: u8, bytes: &[u8]) {
    match parser % 9 {
        KEY => _ = key(bytes),
        ANY_FILE => any_file(bytes),
        CHALLENGE => _ = challenge(bytes),
        REVOCATION => _ = revocation(bytes),
        CA_FORMAT => {
            LazyLock::force(&CA);
            let format = as_file("ca/format", bytes);
            told(Ca::open(format.parent().unwrap()));
        }
        TICKET_KEYS => _ = ticket_keys(bytes),
        TICKET => _ = ticket(bytes),
        DEVICE_KEYS => device_keys(bytes),
        _ => cache(bytes),
    }
}

/// The table without the rows whose private keys take a tenth of a second to expand.
static QUICK: LazyLock<Algorithms> = LazyLock::new(|| {
    let mut table = ALGORITHMS.clone();
    table.kems.to_mut().retain(|row| row.kem.sizes().public_key < 10_000);
    let is_quick = |name: &str| !name.contains("SLH") || name.ends_with("SHA2-128f");
    table.signatures.to_mut().retain(|row| is_quick(row.info.name));
    table
});

/// Gives the passphrase only to a file whose key derivation is cheap. A file sets that cost itself,
/// up to seconds.
fn options(bytes: &[u8]) -> LoadOptions<'static> {
    let is_small = |(tag, content): &(u8, &[u8])| *tag != 2 || matches!(content, [..=32]);
    let options = LoadOptions::from(&*QUICK);
    match der::split(bytes).as_deref() {
        Some([(0x30, _)]) if der::descendants(bytes).iter().all(is_small) => {
            options.passphrase(b"p")
        }
        _ => options,
    }
}

fn key(bytes: &[u8]) -> Option<PrivateKey> {
    if let Some(public) = told(PublicKey::from_bytes_with(bytes, &*QUICK)) {
        assert_eq!(
            PublicKey::from_bytes_with(public.to_pem().as_bytes(), &*QUICK).unwrap(),
            public
        );
    }
    let key = told(PrivateKey::from_bytes_with(bytes, options(bytes)))?;
    let again = PrivateKey::from_bytes_with(&key.to_pem(), &*QUICK).unwrap();
    assert_eq!((again.public_key(), &*again.to_pem()), (key.public_key(), &*key.to_pem()));
    Some(key)
}

fn any_file(bytes: &[u8]) {
    assert!(!kemtls_util::text::decode(bytes).contains('\r'));
    told(Summary::load_with(as_file("any", bytes), &*QUICK));
    told(TrustStore::from_bytes(bytes));
    told(Crl::from_bytes(bytes));
    if let Some(chain) = told(Chain::from_bytes(bytes)) {
        let again = Chain::from_bytes(chain.to_pem().as_bytes()).unwrap();
        assert!(again.certificates().eq(chain.certificates()));
        if let Some(identity) = told(Identity::new(chain, pki::SIGNING.key().clone())) {
            assert_printable(&format!("{identity:?} {}", identity.is_for(pki::HOST)));
        }
    }
}

/// A CA in a folder, and the serial of a certificate that it has recorded.
static CA: LazyLock<(Ca, String)> = LazyLock::new(|| {
    let row = ALGORITHMS.signature("Ed25519").unwrap();
    let ca = Ca::new(row, row).unwrap().save(FOLDER.join("ca"), Overwrite::No).unwrap();
    ca.issue(&Request::new(&[pki::HOST], KeyAlgorithm::Signature(row))).unwrap();
    let serial = ca.list().unwrap().remove(0).summary.serial;
    (ca, serial)
});

fn challenge(bytes: &[u8]) -> Option<Challenge> {
    static CSR: LazyLock<Csr> = LazyLock::new(|| Csr::new(&[pki::HOST], pki::KEM.key()).unwrap());
    let challenge = told(Challenge::from_der(bytes))?;
    let file = as_file("challenge", challenge.to_pem().as_bytes());
    assert_eq!(Challenge::load_with(file, &*QUICK).unwrap().der(), bytes);
    let binding = Binding::to_request(&CSR);
    let answer = told(Challenge::answer(pki::KEM.key(), challenge.ciphertext(), binding))?;
    // This CA made no such challenge, so it must refuse the answer.
    assert!(told(CA.0.accept_answer(&CSR, &challenge, binding, &answer)).is_none());
    Some(challenge)
}

/// A revocation record, however damaged, never means "not revoked". One that parses must fit into
/// a CRL.
fn revocation(bytes: &[u8]) -> Option<()> {
    let (ca, serial) = &*CA;
    as_file(&format!("ca/issued/{serial}.revoked"), bytes);
    let revocation = told(ca.find(serial))?.unwrap().revocation.unwrap();
    let crl = told(ca.crl(&[], Duration::from_secs(60)))?;
    let listed: Vec<_> = crl.revocations().map(|one| (one.serial, one.time)).collect();
    assert_eq!(listed, [(revocation.serial, revocation.time.min(crl.this_update()))]);
    Some(())
}

fn ticket_keys(bytes: &[u8]) -> Option<()> {
    let file = as_file("tickets", bytes);
    told(TicketKeys::load(&file))?;
    told(TicketKeys::rotate(&file, Duration::from_secs(60)))?;
    TicketKeys::load(&file).unwrap();
    Some(())
}

/// Parses what a ticket holds under its encryption.
fn ticket(_content: &[u8]) -> bool {
    #[cfg(fuzzing)]
    return kemtls::fuzzing::ticket(_content);
    #[cfg(not(fuzzing))]
    false
}

/// Whatever the cache's file holds, the client still sends a hello.
fn cache(bytes: &[u8]) {
    let folder = as_file("a.test.pem", bytes).parent().unwrap().to_owned();
    let builder = ClientConfig::builder().algorithms(pki::LENIENT.clone()).groups(["X25519"]);
    let config = builder.trust(pki::ROOTS.clone()).cache_in_folder(folder).build().unwrap();
    let client = Connection::client(&config, &ServerName::parse(pki::HOST).unwrap());
    assert!(!client.unwrap().outgoing().is_empty());
}

/// A changed file of version 2 would stop at its checksum, so its fields are also tried under a new one.
fn device_keys(bytes: &[u8]) {
    let covered = &bytes[..bytes.len().saturating_sub(4)];
    let (low, high) = covered.iter().fold((1, 0), |(low, high), byte| {
        let low = (low + u32::from(*byte)) % 65_521;
        (low, (high + low) % 65_521)
    });
    for bytes in [bytes, &[covered, &u32::to_le_bytes(high << 16 | low)].concat()] {
        let Some(config) = told(pdk::Config::from_keys(bytes)) else { continue };
        let again = pdk::Keys::parse(bytes).unwrap().encode().unwrap();
        assert_eq!(pdk::Config::from_keys(&again).unwrap().remembered(), config.remembered());
        assert!(config.memory_size() < 16 * 1024);
    }
}

fn unpem(pem: &[u8]) -> Option<Vec<u8>> {
    use base64ct::Encoding;
    let lines = str::from_utf8(pem).ok()?.lines().filter(|line| !line.starts_with('-'));
    base64ct::Base64::decode_vec(&lines.collect::<String>()).ok()
}

fn seeds() -> Seeds {
    let mut seeds = Seeds::new();
    for algorithm in QUICK.key_algorithms() {
        let private = PrivateKey::generate(algorithm).unwrap();
        seeds.push(seed(algorithm, KEY, unpem(&private.to_pem()).unwrap()));
        seeds.push(seed(format_args!("{algorithm}.pub"), KEY, private.public_key().spki()));
    }
    for (name, pem) in files_in("fuzz/samples/keys") {
        let der = unpem(&pem).unwrap();
        assert!(key(&der).is_some(), "{name}");
        seeds.push(seed(name, KEY, der));
    }
    for (name, pem) in files_in("crates/kemtls-pki/tests/pki/openssl") {
        seeds.extend(unpem(&pem).map(|der| seed(format_args!("{name}.der"), ANY_FILE, der)));
        seeds.push(seed(name, ANY_FILE, pem));
    }
    let chain = format!("# a comment\r\n{}", pki::SIGNING.chain().to_pem());
    let wide: Vec<u8> =
        format!("\u{feff}{chain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    seeds.push(seed("utf-16", ANY_FILE, wide));
    seeds.push(seed("pair", ANY_FILE, [chain.as_bytes(), &pki::SIGNING.key().to_pem()].concat()));
    for (name, identity) in [("kem", &pki::KEM), ("signing", &pki::SIGNING)] {
        let leaf = identity.chain().certificates().next().unwrap();
        seeds.extend([seed(name, CACHE, leaf), seed(name, ANY_FILE, leaf)]);
    }

    let made =
        CA.0.challenge(pki::KEM.public_key(), Binding::new(b"", b""), Duration::from_secs(9));
    seeds.push(seed("challenge", CHALLENGE, challenge(made.unwrap().der()).unwrap().der()));
    let leaf = CA.0.find(&CA.1).unwrap().unwrap().chain;
    CA.0.revoke(leaf.certificates().next().unwrap(), Reason::KeyCompromise, SystemTime::now())
        .unwrap();
    let record = fs::read(FOLDER.join(format!("ca/issued/{}.revoked", CA.1))).unwrap();
    assert!(revocation(&record).is_some());
    seeds.push(seed("revocation", REVOCATION, record));
    seeds.push(seed("format", CA_FORMAT, fs::read(FOLDER.join("ca/format")).unwrap()));
    for _ in 0..2 {
        TicketKeys::rotate(FOLDER.join("rotated"), Duration::from_secs(60)).unwrap();
    }
    seeds.push(seed("keys", TICKET_KEYS, fs::read(FOLDER.join("rotated")).unwrap()));
    let content = [b"\0\x02ab", &[1; 32][..], b"\0\0\0\0\x7f\0\0\0\x01\x01", &[2; 32]].concat();
    let content = [&content[..], b"ML-KEM-512\na.test"].concat();
    assert!(ticket(&content));
    seeds.push(seed("ticket", TICKET, content));
    for (name, keys) in files_in("crates/kemtls-cli/tests/formats/v1/firmware") {
        seeds.extend(name.ends_with(".bin").then(|| seed(&name, DEVICE_KEYS, keys)));
    }
    seeds
}
