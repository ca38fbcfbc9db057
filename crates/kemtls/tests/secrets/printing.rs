use std::{
    collections::BTreeSet,
    fmt::{Debug, Write},
    fs,
    time::Duration,
};

use kemtls::{
    ALGORITHMS, ClientConfig, Identity, ServerConfig, TicketKeys,
    algorithms::{Digest, KeyRef, SecretBytes},
    pki::PrivateKey,
};
use kemtls_util::text::{from_hex, hex};

use crate::{heap::prepared, kit::*};

/// Whether `text` holds the start, middle or end of `secret`, in any usual notation.
fn shows(text: &str, secret: &[u8]) -> bool {
    holds(&squeezed(text), secret)
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<String>().to_lowercase()
}

fn holds(text: &str, secret: &[u8]) -> bool {
    [0, secret.len() / 2, secret.len() - 8].into_iter().any(|at| {
        let part = &secret[at..at + 8];
        let list = format!("{part:?}").replace([' ', '[', ']'], "");
        let words = part.as_chunks().0.iter().map(|word| u32::from_ne_bytes(*word).to_string());
        let forms = [list, hex(part), words.collect::<Vec<_>>().join(",")];
        forms.iter().any(|form| text.contains(form))
    })
}

fn printed(values: &[&dyn Debug]) -> String {
    format!("{values:?} {values:#?}")
}

fn stored(identity: &Identity) -> SecretBytes {
    match identity.key().as_key_ref() {
        KeyRef::Kem(_, key) => key.private_key(),
        KeyRef::Signing(_, key) => key.private_key(),
    }
}

#[test]
fn the_search_finds_a_secret_that_is_printed() {
    let secret: Vec<u8> = (100..132).collect();
    let words: Vec<_> = secret.as_chunks().0.iter().map(|word| u32::from_ne_bytes(*word)).collect();
    for text in [format!("{secret:#?}"), hex(&secret).to_uppercase(), printed(&[&words])] {
        assert!(shows(&text, &secret), "{text}");
    }
}

#[test]
fn no_holder_of_a_private_key_prints_it() {
    for algorithm in [KEM, "ML-KEM-512", "P256-HQC-1", "Ed25519", "ML-DSA-44"] {
        let identity = identity(algorithm);
        let key = stored(&identity);
        let client = ClientConfig::builder().trust(CA.trust_store()).identity(identity.clone());
        let server = ServerConfig::builder().identity(identity.clone());
        let mut text = printed(&[&identity, identity.key(), &client, &server]);
        text += &printed(&[&key, &Digest::new(&key)]);
        text += &printed(&[&client.build().unwrap(), &server.build().unwrap()]);
        assert!(!shows(&text, &key), "{algorithm}: {text}");
    }
    assert_eq!(format!("{:?}", Digest::new(&[7; 32])), "Digest(..)");
}

#[test]
fn no_connection_prints_a_secret_of_its_key_schedule() {
    let mut texts = BTreeSet::new();
    each_flow(|end| texts.extend([format!("{end:?}")]));
    let (text, secrets) = (squeezed(&String::from_iter(texts)), BTreeSet::from_iter(take_noted()));
    assert!(secrets.iter().any(|(name, _)| name == "exp master"));
    for (name, secret) in secrets {
        assert!(!holds(&text, &secret), "{name}");
    }
}

#[test]
fn ticket_keys_and_the_errors_of_their_file_show_no_secret() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("tickets");
    TicketKeys::rotate(&file, Duration::ZERO).unwrap();
    let content = fs::read_to_string(&file).unwrap();
    let secret = from_hex(content.split_whitespace().last().unwrap()).unwrap();

    let keys = TicketKeys::load(&file).unwrap();
    let server = ServerConfig::builder().identity(identity(KEM)).ticket_keys(keys.clone());
    let mut text = printed(&[&keys, &server]) + &printed(&[&server.build().unwrap()]);
    let (title, line) = content.trim().split_once('\n').unwrap();
    for damaged in [line.into(), format!("{title}\n{line}0"), format!("{title} {line}")] {
        fs::write(&file, damaged).unwrap();
        let error = TicketKeys::load(&file).unwrap_err();
        write!(text, "{error} {error:?}").unwrap();
    }
    assert!(!shows(&text, &secret) && !shows(&text, &prepared(&secret)), "{text}");
}

#[test]
fn the_error_for_a_damaged_key_file_does_not_quote_it() {
    let key = PrivateKey::generate(ALGORITHMS.key_algorithm(KEM).unwrap()).unwrap();
    let stored = key.decapsulation_key().unwrap().private_key();
    let pem = String::from_utf8(key.to_pem().to_vec()).unwrap();
    let line = pem.lines().nth(2).unwrap();
    let (start, end) = line.split_at(32);
    for new in [format!("{start}!{end}"), start.into(), format!("{line}\n{line}")] {
        let error = PrivateKey::from_bytes(pem.replace(line, &new).as_bytes()).unwrap_err();
        let text = format!("{error} {error:?}");
        assert!(!text.contains(start) && !text.contains(end) && !shows(&text, &stored), "{text}");
    }
}
