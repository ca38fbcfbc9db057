//! Certificates and keys in PKCS#12, PKCS#7, OpenSSL's trusted form, and folders.

use std::fs;

use kemtls_pki::{VerifyError::*, *};

use crate::kit::*;

const PASSPHRASE: &[u8] = "grüße 1".as_bytes();

fn identity(name: &str, passphrase: &[u8]) -> Result<Identity, Error> {
    let file = from_openssl(&format!("{name}.p12"));
    Identity::load_with(&file, &file, LoadOptions::default().passphrase(passphrase))
}

fn trusted(certificate: &[u8], trust: &[&str], reject: &[&str]) -> String {
    let list = |tag, purposes: &[&str]| match purposes {
        [] => Vec::new(),
        _ => der(tag, &[&purposes.iter().flat_map(|it| oid(it)).collect::<Vec<_>>()]),
    };
    let settings = sequence(&[&list(0x30, trust), &list(0xa0, reject), &der(0x0c, &[b"alias"])]);
    pem("TRUSTED CERTIFICATE", &[certificate, &settings].concat())
}

#[test]
fn pkcs12_opens_as_each_program_writes_it_and_only_with_its_passphrase() {
    let chain = Chain::load(from_openssl("chain.p7b")).unwrap();
    for name in ["aes", "legacy", "pbmac1", "nss"] {
        assert_eq!(*identity(name, PASSPHRASE).expect(name).chain(), chain);
    }
    for name in ["aes", "legacy", "pbmac1"] {
        assert!(matches!(identity(name, b"other").unwrap_err().kind(), ErrorKind::WrongPassphrase));
    }
    assert!(matches!(
        Chain::load(from_openssl("aes.p12")).unwrap_err().kind(),
        ErrorKind::Encrypted
    ));
    assert_eq!(Chain::load(from_openssl("empty.p12")).unwrap(), chain);
    assert_says(identity("rc4", PASSPHRASE).unwrap_err(), "RC4");
    assert_says(identity("rc4", PASSPHRASE).unwrap_err(), "`openssl pkcs12 -legacy");
}

#[test]
fn no_changed_pkcs12_file_yields_other_contents_or_a_panic() {
    let file = fs::read(from_openssl("empty.p12")).unwrap();
    let chain = Chain::from_bytes(&file).unwrap();
    for at in (0..file.len()).step_by(7) {
        let mut changed = file.clone();
        changed[at] ^= 0x81;
        assert!(Chain::from_bytes(&changed).ok().is_none_or(|read| read == chain), "{at}");
        assert!(Chain::from_bytes(&file[..at]).is_err());
    }
}

#[test]
fn a_pkcs12_file_can_neither_cause_a_panic_nor_demand_unbounded_work() {
    let typed = |kind: &str, content: &[u8]| sequence(&[&oid(kind), &der(0xa0, &[content])]);
    let data = |content: &[u8]| typed("1.2.840.113549.1.7.1", &der(4, &[content]));
    let file = |bags: &[u8], mac: &[u8]| {
        sequence(&[&[2, 1, 3], &data(&sequence(&[&data(&sequence(&[bags]))])), mac])
    };
    let open = |file: Vec<u8>| {
        PrivateKey::from_bytes_with(&file, LoadOptions::default().passphrase(PASSPHRASE))
    };
    let key = unpem(&fs::read(from_openssl("pkcs12.key")).unwrap());
    let bag = typed("1.2.840.113549.1.12.10.1.2", &key);
    open(file(&bag.repeat(8), &[])).unwrap();
    // Without a MAC, damage reaches every part of the reader.
    let bare = file(&bag, &[]);
    for (at, flip) in (0..bare.len()).flat_map(|at| [(at, 0x01), (at, 0xa0)]) {
        let mut changed = bare.clone();
        changed[at] ^= flip;
        _ = open(changed);
    }
    assert_says(open(file(&bag.repeat(9), &[])).unwrap_err(), "more than 8 encrypted parts");
    let digest = sequence(&[&sequence(&[&oid("1.3.14.3.2.26")]), &der(4, &[&[0; 20]])]);
    let mac = sequence(&[&digest, &der(4, &[b"salt"]), &der(2, &[&[0x7f; 4]])]);
    assert_says(open(file(&bag, &mac)).unwrap_err(), "the limit is 10000000");
}

#[test]
fn pkcs7_gives_its_chain_and_its_roots_in_pem_der_or_ber() {
    let text = fs::read(from_openssl("chain.p7b")).unwrap();
    for file in [unpem(&text), text, fs::read(from_openssl("ber.p7c")).unwrap()] {
        let (chain, store) =
            (Chain::from_bytes(&file).unwrap(), TrustStore::from_bytes(&file).unwrap());
        assert_eq!(verify(&store, &[chain.leaf().into()]).unwrap().names(), [HOST]);
    }
}

#[test]
fn a_trusted_certificate_counts_only_for_the_sides_that_its_settings_allow() {
    const ANY: &str = "2.5.29.37.0";
    const EMAIL: &str = "1.3.6.1.5.5.7.3.4";
    let path = Path::with(|path| _ = path.leaf.purposes(&[SERVER_AUTH, CLIENT_AUTH]));
    let (root, chain) = (path.root.self_signed(), path.chain());
    let cases: [(&[&str], &[&str], [bool; 2]); 6] = [
        (&[], &[], [true, true]),
        (&[SERVER_AUTH], &[], [true, false]),
        (&[ANY], &[SERVER_AUTH], [false, true]),
        (&[EMAIL], &[], [false, false]),
        (&[], &[EMAIL], [true, true]),
        (&[CLIENT_AUTH], &[ANY], [false, false]),
    ];
    let open = verify(&store(std::slice::from_ref(&root)), &chain).unwrap();
    for (trust, reject, expected) in cases {
        // A plain copy of the root lifts no limit, and one on the issuer binds too.
        for limited in [&root, &chain[1]] {
            let file = pem("CERTIFICATE", &root) + &trusted(limited, trust, reject);
            let store = TrustStore::from_bytes(file.as_bytes()).unwrap();
            let verdicts = [
                verify(&store, &chain),
                store.verify(&slices(&chain), Purpose::Client, year(2030)),
            ];
            assert_eq!(verdicts.each_ref().map(Result::is_ok), expected, "{trust:?} {reject:?}");
            assert!(verdicts.iter().all(|it| matches!(it, Ok(_) | Err(NotTrustedFor { .. }))));
            let standings = [Usage::Server, Usage::Client]
                .map(|side| store.standing_as(side, open.ids(), &open.public_key().fingerprint()));
            assert_eq!(standings.map(|it| it == Standing::Trusted), expected);
            assert_eq!(store.trust_settings().count(), usize::from(expected != [true; 2]));
        }
    }
}

#[test]
fn a_folder_gives_the_roots_in_its_certificate_files_and_skips_none_that_is_damaged() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, content: &[u8]| fs::write(folder.path().join(name), content).unwrap();
    write("README", b"Roots go here.");
    assert_says(TrustStore::load(&folder).unwrap_err(), "a folder in which no file ending in .cer");
    let roots = ["a", "b", "c", "d"].map(|name| Draft::ca(name, "Ed25519").self_signed());
    write("0a1b2c3d.0", pem("CERTIFICATE", &roots[0]).as_bytes());
    write("a.pem", pem("CERTIFICATE", &roots[0]).as_bytes());
    write("B.CER", &roots[1]);
    for ignored in ["c.pem.disabled", "c.pem~", ".c.pem", "c.pem.1"] {
        write(ignored, &roots[2]);
    }
    write("key.pem", &key("Ed25519").to_pem());
    fs::create_dir(folder.path().join("more.pem")).unwrap();
    assert_eq!(TrustStore::load(&folder).unwrap().certificates().collect::<Vec<_>>(), roots[..2]);
    write("d.crt", &roots[3][..100]);
    assert_says(TrustStore::load(&folder).unwrap_err(), "d.crt: expected a certificate");
}

#[test]
fn another_programs_key_store_is_named_with_the_command_that_converts_it() {
    assert_says(
        Chain::from_bytes(b"\xfe\xed\xfe\xed\0\0\0\x02").unwrap_err(),
        "`keytool -importkeystore",
    );
    assert_says(
        PrivateKey::from_bytes(pem("OPENSSH PRIVATE KEY", b"ssh").as_bytes()).unwrap_err(),
        "`ssh-keygen",
    );
}
