//! Certificates, paths, CRLs and requests, behind signatures that are always right.

#![no_main]

use kemtls_ca::*;
use kemtls_fuzz::{
    Seeds, assert_printable,
    der::{self, element, oid, sequence},
    files_in,
    pki::*,
    seed, told,
};
use kemtls_pki::*;
use kemtls_util::time::format_time;

kemtls_fuzz::target!(seeds, run);

const PATH: u8 = 0;
const LARGE_LEAF: u8 = 1;
const REQUEST: u8 = 2;

fn run(parser: u8, bytes: &[u8]) {
    match parser % 3 {
        PATH => drop(path(bytes, false)),
        LARGE_LEAF => drop(path(bytes, true)),
        _ => _ = request(bytes),
    }
}

/// Validates an input that holds a root, any CRLs, and a chain. With `large_leaf`, the leaf gets a
/// Classic McEliece key, which makes it longer than webpki reads.
fn path(bytes: &[u8], large_leaf: bool) -> Option<Verified> {
    let elements = der::split(bytes)?.into_iter().map(|(tag, content)| element(tag, &[content]));
    let (mut certificates, mut crls) = (Vec::new(), Vec::new());
    for der in elements.take(12) {
        match told(Crl::from_bytes_with(&der, &*LENIENT)) {
            Some(read) => crls.extend(read.into_iter().inspect(check_crl)),
            None => certificates.push(der),
        }
    }
    if large_leaf {
        *certificates.get_mut(1)? = with_large_key(certificates.get(1)?)?;
    }
    let summaries: Vec<_> = certificates.iter().map(|der| summary(der)).collect();
    let (root, chain) = certificates.split_first()?;
    let chain: Vec<&[u8]> = chain.iter().map(Vec::as_slice).collect();

    let plain = told(TrustStore::from_bytes_with(root, &*LENIENT))?;
    let name = ServerName::parse(["a.test", "x.b.test", "10.0.0.1"][bytes.len() % 3]).unwrap();
    let as_server = told(plain.verify(&chain, Purpose::Server(&name), now()));
    let as_client = told(plain.verify(&chain, Purpose::Client, now()));
    let Some(verified) = told(plain.verify(&chain, Purpose::Any, now())) else {
        assert!(as_server.is_none() && as_client.is_none(), "a purpose made a chain valid");
        return None;
    };
    let leaf = summaries[1].as_ref().expect("a valid leaf can be shown");
    assert!((leaf.not_before..=leaf.not_after).contains(&now()));
    assert!((now()..=leaf.not_after).contains(&verified.not_after()));
    assert_eq!(verified.public_key().fingerprint(), leaf.key_fingerprint);
    // A summary also shows the names that can match nothing.
    assert!(verified.names().iter().eq(leaf.names.iter().filter(|it| !it.ends_with(" (invalid)"))));

    // Resumption checks the path again without its chain, and must let no more through.
    let store = told(plain.with_crls(crls))?;
    told(store.check_crls(chain.iter().copied()));
    let verdict = told(store.verify(&chain, Purpose::Any, now()));
    assert!(told(store.recheck(verified.ids(), now())).is_none() || verdict.is_some());
    verdict
}

fn with_large_key(leaf: &[u8]) -> Option<Vec<u8>> {
    let row = LENIENT.kems.iter().find(|row| row.kem.sizes().exceeds_key_share())?;
    let key = spki(row.oid, &vec![0; row.kem.sizes().public_key]);
    let outer = der::split(der::split(leaf)?[0].1)?;
    let fields = der::split(outer[0].1)?.into_iter().map(|(tag, content)| element(tag, &[content]));
    let mut fields: Vec<_> = fields.collect();
    *fields.get_mut(6)? = key;
    Some(signed(&[&fields.concat()]))
}

fn summary(der: &[u8]) -> Option<CertificateSummary> {
    told(PublicKey::from_certificate(der, &LENIENT));
    let summary = told(CertificateSummary::from_der(der))?;
    assert_printable(&format!(
        "{} {} {}",
        summary.subject,
        summary.issuer,
        summary.names.join(" ")
    ));
    assert!(!summary.subject.contains('\n'));
    assert_printable(&(format_time(summary.not_before) + &format_time(summary.not_after)));
    Some(summary)
}

fn check_crl(crl: &Crl) {
    assert_printable(&format!("{} {}", crl.issuer(), format_time(crl.this_update())));
    assert_eq!(crl.revocations().count(), crl.len());
    let again = Crl::from_bytes_with(crl.to_pem().as_bytes(), &*LENIENT).unwrap();
    assert_eq!(again[0].der(), crl.der());
}

fn request(bytes: &[u8]) -> Option<()> {
    let csr = told(Csr::from_bytes_with(bytes, &*LENIENT))?;
    assert_printable(&format!("{} {} {}", csr.subject(), csr.names().join(" "), csr.possession()));
    let again = Csr::from_bytes_with(csr.to_pem().as_bytes(), &*LENIENT).unwrap();
    assert_eq!((again.der(), again.names()), (csr.der(), csr.names()));
    // The target `primitives` covers proofs. One of the right length would not fit an input here.
    told(csr.verify(&CsrPolicy::default().signers(ROOTS.clone()), now()))?;
    assert!(!matches!(csr.possession(), Possession::Challenge | Possession::Generation));

    // A request that the CA accepts must give a valid certificate for its names and its key.
    static CA: std::sync::LazyLock<Ca> = std::sync::LazyLock::new(|| {
        let row = LENIENT.signature("Ed25519").unwrap();
        Ca::new_with(row, row, &LENIENT).unwrap()
    });
    let accepted = told(CA.accept(&csr, &CsrPolicy::default().signers(ROOTS.clone())))?;
    let issued = told(CA.sign(&accepted, &Terms::default()))?;
    let chain: Vec<_> = issued.chain.certificates().collect();
    let peer = match CA.trust_store().verify(&chain, Purpose::Any, std::time::SystemTime::now()) {
        // Only the lenient table takes a signature by such a key, so no real CA gets this far.
        Err(VerifyError::UnsupportedAlgorithm(_))
            if matches!(csr.possession(), Possession::Signature) =>
        {
            return None;
        }
        outcome => outcome.unwrap(),
    };
    assert_eq!((peer.names(), peer.public_key().key()), (csr.names(), csr.public_key().key()));
    Some(())
}

fn crl(issuer: &str, serial: u8, more: &[u8]) -> Vec<u8> {
    let reason = sequence(&[&extension("2.5.29.21", false, &[10, 1, 1])]);
    let entry = |serial| sequence(&[&[2, 1, serial], b"\x17\x0d250101000000Z", &reason]);
    signed(&[
        &[2, 1, 1],
        &sequence(&[&oid(ED25519)]),
        &name(issuer),
        b"\x17\x0d290101000000Z\x17\x0d310101000000Z",
        &sequence(&[&entry(serial), &entry(99)]),
        &element(0xa0, &[&sequence(&[&extension("2.5.29.20", false, &[2, 1, 7]), more])]),
    ])
}

fn seeds() -> Seeds {
    let subtrees = |tag, names: &[&[u8]]| {
        element(tag, &[&names.iter().flat_map(|name| sequence(&[name])).collect::<Vec<_>>()])
    };
    let permitted = subtrees(0xa0, &[b"\x82\x04test", b"\x87\x08\x0a\0\0\0\xff\0\0\0"]);
    let limits = sequence(&[&permitted, &subtrees(0xa1, &[b"\x82\x06c.test"])]);
    let limits = extension("2.5.29.30", true, &limits);
    let point = element(0xa0, &[&element(0xa0, &[b"\x86\x0dhttp://a.test"])]);
    let points = extension("2.5.29.31", false, &sequence(&[&sequence(&[&point])]));
    let scope = extension("2.5.29.28", true, &sequence(&[&point, b"\x81\x01\xff"]));
    let (root, issuer) = (ca("root", "root", &[]), ca("sub", "root", &limits));
    let signing = leaf("sub", &spki(ED25519, &[5; 32]), SIGNS, &points);
    let kem = leaf("sub", KEM.public_key().spki(), ENCIPHERS, &[]);
    let itself = leaf(HOST, &spki(ED25519, &[5; 32]), SIGNS, &[]);
    let (clear, scoped) = (crl("root", 50, &[]), crl("sub", 50, &scope));

    let mut seeds = Seeds::new();
    let paths: [(_, &[&[u8]], _); 7] = [
        ("signing", &[&root, &signing, &issuer], true),
        ("kem", &[&root, &kem, &issuer], true),
        ("crls", &[&root, &signing, &issuer, &clear, &crl("sub", 50, &[])], true),
        ("revoked", &[&root, &signing, &issuer, &crl("sub", 6, &[])], false),
        ("revoked-issuer", &[&root, &kem, &issuer, &crl("root", 3, &[]), &scoped], false),
        ("cross", &[&root, &signing, &ca("sub", "other", &[]), &ca("other", "root", &[])], true),
        ("incomplete", &[&root, &signing], false),
    ];
    for (name, parts, is_valid) in paths {
        assert_eq!(path(&parts.concat(), false).is_some(), is_valid, "{name}");
        seeds.push(seed(name, PATH, parts.concat()));
    }
    // A path may have six intermediates, and no more.
    let names = ["root", "1", "2", "3", "4", "5", "6", "sub"];
    let is_ca = extension("2.5.29.19", true, &sequence(&[&[1, 1, 0xff]]));
    let link = |pair: &[&str]| certificate(pair[1], pair[0], &spki(ED25519, &[6; 32]), &is_ca);
    for (name, names, is_valid) in [("longest", &names[1..], true), ("too-long", &names, false)] {
        let issuers: Vec<_> = names.windows(2).rev().flat_map(link).collect();
        let long = [&link(&[names[0]; 2])[..], &signing, &issuers].concat();
        assert_eq!(path(&long, false).is_some(), is_valid, "{name}");
        seeds.push(seed(name, PATH, long));
    }
    seeds.push(seed("scoped", PATH, [&root[..], &signing, &issuer, &scoped].concat()));
    seeds.push(seed("itself", PATH, itself.repeat(2)));
    seeds.push(seed("root-alone", PATH, root.repeat(2)));
    let large = [root, kem, issuer].concat();
    assert!(path(&large, true).is_some());
    seeds.push(seed("large", LARGE_LEAF, large));

    let names = [HOST, "10.0.0.1"];
    let signed = Csr::new(&names, SIGNING.key()).unwrap();
    let statement = Csr::with_statement(&names, KEM.public_key(), &SIGNING).unwrap();
    for (name, csr) in [("signed", signed), ("statement", statement)] {
        assert!(request(csr.der()).is_some(), "{name}");
        seeds.push(seed(name, REQUEST, csr.der()));
    }
    seeds.push(seed("unsigned", REQUEST, Csr::new(&names, KEM.key()).unwrap().der()));
    let (_, proven) = Csr::generate(&names, KEM.key().algorithm(), 32).unwrap();
    let parts = der::split(der::split(proven.der()).unwrap()[0].1).unwrap();
    let cut =
        parts.iter().map(|&(tag, all)| element(tag, &[if tag == 3 { &all[..40] } else { all }]));
    seeds.push(seed("proof", REQUEST, sequence(&[&cut.collect::<Vec<_>>().concat()])));
    for (name, pem) in files_in("crates/kemtls-pki/tests/pki/openssl") {
        seeds.extend(Csr::from_bytes(&pem).map(|csr| seed(name, REQUEST, csr.der())));
    }
    seeds
}
