//! Files as people have them.

use kemtls_pki::{
    Chain, ErrorKind, Identity, LoadOptions, PrivateKey, PublicKey, Setting, TrustStore,
};

use crate::kit::*;

fn blocks(certificates: &[&[u8]]) -> String {
    certificates.iter().map(|der| pem("CERTIFICATE", der)).collect()
}

/// The same PEM, as various programs leave it.
fn variants(clean: &str) -> Vec<(&'static str, Vec<u8>)> {
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).encode_utf16().flat_map(order).collect()
    };
    let body_lines = |change: fn(&str) -> String| {
        let line =
            |line: &str| if line.starts_with('-') { format!("\n{line}\n") } else { change(line) };
        clean.lines().map(line).collect::<String>().into_bytes()
    };
    vec![
        ("CRLF", clean.replace('\n', "\r\n").into()),
        ("CR", clean.replace('\n', "\r").into()),
        ("BOM", format!("\u{feff}{clean}").into()),
        ("UTF-16LE", utf16(u16::to_le_bytes)),
        ("UTF-16BE", utf16(u16::to_be_bytes)),
        ("indented", format!("key: |\n\t {}", clean.replace('\n', " \n\t ")).into()),
        ("no-break spaces", clean.replace('\n', "\n\u{a0}").into()),
        ("one line", clean.replace('\n', " ").into()),
        ("long lines", body_lines(|line| line.into())),
        ("short lines", body_lines(|line| line.chars().flat_map(|digit| [digit, '\n']).collect())),
        ("a C string", format!("{clean}\0").into()),
        ("no final newline", clean.trim_end().into()),
        ("Latin-1 around", [b"0 s:M\xfcller --\n# a\n", clean.as_bytes(), b"\xff\x1a"].concat()),
    ]
}

#[test]
fn a_key_and_its_chain_read_the_same_however_the_file_was_saved() {
    let path = Path::new();
    let chain = path.chain();
    let key = String::from_utf8(path.leaf.key.to_pem().to_vec()).unwrap();
    let mut files = variants(&(blocks(&[&chain[1]]) + &key + &blocks(&[&chain[0]])));
    files.push(("DER", [&chain.concat()[..], &unpem(key.as_bytes()), b"\n"].concat()));
    for (name, file) in files {
        assert_eq!(Chain::from_bytes(&file).expect(name), Chain::from_der(&slices(&chain)));
        assert_eq!(*PrivateKey::from_bytes(&file).expect(name).to_pem(), *key.as_bytes());
        assert_eq!(PublicKey::from_bytes(&file).expect(name).spki(), path.leaf.spki);
        assert_eq!(TrustStore::from_bytes(&file).expect(name).certificates().len(), 2);
    }
}

#[test]
fn utf_16_without_its_mark_or_beside_utf_8_is_refused_and_never_skipped() {
    let [first, second] =
        ["a", "b"].map(|name| blocks(&[&Draft::ca(name, "Ed25519").self_signed()]));
    let unmarked: Vec<u8> = second.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let then_utf_8 = [&[0xff, 0xfe], &unmarked[..], first.as_bytes()].concat();
    for file in [unmarked.clone(), [first.as_bytes(), &unmarked].concat(), then_utf_8] {
        assert_says(TrustStore::from_bytes(&file).unwrap_err(), "UTF-16 with a byte-order mark");
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, unmarked).unwrap();
    assert_says(LoadOptions::default().read_text(&file).unwrap_err(), "with a byte-order mark");
}

#[test]
fn base64_without_its_armour_is_read() {
    let public = key("Ed25519").public_key();
    let bare = public.to_pem().lines().nth(1).unwrap().to_owned();
    assert_eq!(PublicKey::from_bytes(bare.as_bytes()).unwrap(), public);
}

#[test]
fn one_file_can_be_given_for_both_the_chain_and_the_key() {
    let (path, file) = (Path::new(), tempfile::NamedTempFile::new().unwrap());
    let chain = blocks(&slices(&path.chain()));
    std::fs::write(&file, [&*path.leaf.key.to_pem(), chain.as_bytes()].concat()).unwrap();
    assert_eq!(Identity::load(&file, &file).unwrap().chain().to_pem(), chain);
}

#[test]
fn a_chain_is_put_in_order_without_duplicates_or_its_root() {
    let path = Path::new();
    let sub = Draft::ca("sub", "Ed25519");
    let mut all = vec![path.leaf.signed_by(&sub), sub.signed_by(&path.issuer)];
    all.extend([path.issuer.signed_by(&path.root), path.root.self_signed()]);
    for order in [[0, 1, 2, 3, 0], [3, 2, 1, 0, 3], [2, 0, 3, 1, 1], [1, 3, 0, 2, 2]] {
        let file = blocks(&order.map(|at| all[at].as_slice()));
        assert_eq!(
            Chain::from_bytes(file.as_bytes()).unwrap(),
            Chain::from_der(&slices(&all[..3]))
        );
    }
    assert_eq!(Chain::from_bytes(&all[3]).unwrap(), Chain::from_der(&[&all[3]]));
}

#[test]
fn a_cross_certificate_stays_in_the_chain() {
    let path = Path::new();
    let mut chain = path.chain();
    chain.push(path.issuer.signed_by(&Draft::ca("old root", "Ed25519")));
    assert_eq!(Chain::from_bytes(&chain.concat()).unwrap(), Chain::from_der(&slices(&chain)));
}

#[test]
fn a_file_with_two_leaves_is_not_guessed_at() {
    let file = [Path::new().chain().concat(), Path::new().chain().remove(0)].concat();
    assert_says(
        Chain::from_bytes(&file).unwrap_err(),
        "2 certificates that could each be the leaf",
    );
}

#[test]
fn a_root_that_is_commented_out_is_not_trusted() {
    let [old, new] = ["old", "new"].map(|name| Draft::ca(name, "Ed25519").self_signed());
    let file = format!("\u{feff}# {}{}", blocks(&[&old]), blocks(&[&new]));
    let store = TrustStore::from_bytes(file.as_bytes()).unwrap();
    assert_eq!(store.certificates().collect::<Vec<_>>(), [new]);
}

#[test]
fn the_wrong_kind_of_file_is_called_what_it_is() {
    let path = Path::new();
    let as_key = |file: &[u8]| PrivateKey::from_bytes(file).unwrap_err();
    let as_chain = |file: &[u8]| Chain::from_bytes(file).unwrap_err();
    assert_says(as_key(&path.chain()[0]), "expected a private key, but found a certificate");
    assert_says(as_key(&path.leaf.spki), "found a public key");
    assert_says(as_key(pem("OPENSSH PRIVATE KEY", b"ssh").as_bytes()), "OPENSSH PRIVATE KEY");
    assert_says(as_chain(&path.leaf.key.to_pem()), "a certificate, but found a private key");
    assert_says(as_chain(b" \n"), "an empty file");
    assert_says(as_chain(b"<html>404</html>"), "neither PEM nor DER");
    assert_says(as_chain(&path.chain()[0][..200]), "cut short");
}

#[test]
fn a_damaged_block_is_an_error_even_beside_a_good_one() {
    let chain = Path::new().chain();
    let (good, bad) = (blocks(&[&chain[0]]), blocks(&[&chain[1]]));
    let line = good.lines().count() + 1;
    let load = |bad: String| Chain::from_bytes((good.clone() + &bad).as_bytes()).unwrap_err();
    assert_says(load(bad.replace("\nMI", "\nM?")), &format!("at line {line} is not valid base64"));
    assert_says(load(bad.replace("-----END", "") + &good), &format!("at line {line} has no END"));
    assert_says(load(blocks(&[&chain[1][..99]])), "the certificate is damaged");
}

#[test]
fn no_cut_or_changed_key_file_yields_another_key_type_or_a_panic() {
    for name in ["ML-KEM-512", "ECDSA-P256", "MLDSA44-Ed25519"] {
        let der = unpem(&key(name).to_pem());
        for at in 0..der.len() {
            assert!(PrivateKey::from_bytes(&der[..at]).is_err());
            let mut changed = der.clone();
            changed[at] ^= 0x81;
            let loaded = PrivateKey::from_bytes(&changed);
            assert!(loaded.ok().is_none_or(|key| key.algorithm() == algorithm(name)));
        }
    }
}

#[test]
fn an_error_names_its_file() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("server.key");
    assert_says(PrivateKey::load(&file).unwrap_err(), "server.key: cannot read");
    std::fs::write(&file, "").unwrap();
    assert_eq!(PrivateKey::load(&file).unwrap_err().path(), Some(file.as_path()));
}

#[test]
fn a_file_past_the_limit_is_refused_with_size_limit_and_setting() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, key("Ed25519").public_key().spki()).unwrap();
    let load = |limit| PublicKey::load_with(&file, LoadOptions::default().max_file_size(limit));
    load(44).unwrap();
    assert_says(load(43).unwrap_err(), "44 bytes, and the limit 43 bytes");
    assert_eq!(load(43).unwrap_err().setting(), Some(Setting::MaxFileSize));
    file.as_file().set_len((16 << 20) + 1).unwrap();
    let error = PublicKey::load(&file).unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::TooLarge { limit: 0x100_0000, .. }));
}

#[cfg(unix)]
#[test]
fn an_endless_file_is_refused_at_the_limit() {
    let options = LoadOptions::default().max_file_size(100_000);
    assert_says(Chain::load_with("/dev/zero", options).unwrap_err(), "at least 100001 bytes");
}

#[test]
fn the_chain_limit_applies_to_files_and_to_the_store_loaded_with_it() {
    let (path, options) = (Path::new(), LoadOptions::default().max_chain(1));
    let error = Chain::from_bytes_with(&path.chain().concat(), options).unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::ChainTooLong { length: 2, limit: 1, .. }));
    let store = TrustStore::from_bytes_with(&path.root.self_signed(), options).unwrap();
    assert_says(verify(&store, &path.chain()).unwrap_err(), "the limit is 1");
}

#[test]
fn the_source_of_a_failed_read_is_the_systems_error() {
    let error = Chain::load(tempfile::tempdir().unwrap().path().join("absent")).unwrap_err();
    let source = std::error::Error::source(&error).unwrap().downcast_ref::<std::io::Error>();
    assert_eq!(source.unwrap().kind(), std::io::ErrorKind::NotFound);
}
