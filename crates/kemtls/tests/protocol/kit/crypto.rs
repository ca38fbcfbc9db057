//! HKDF and record protection that share no code with the engine's. A secret's length tells its
//! hash.

use aws_lc_rs::{aead, digest, hmac};

use super::field;

pub const ZEROS: &[u8] = &[0; 32];

pub type Cipher = &'static aead::Algorithm;
pub const DEFAULT_CIPHER: Cipher = &aead::AES_128_GCM;
pub const CIPHERS: [Cipher; 3] = [DEFAULT_CIPHER, &aead::AES_256_GCM, &aead::CHACHA20_POLY1305];

pub fn sha256(bytes: &[u8]) -> [u8; 32] {
    digest::digest(&digest::SHA256, bytes).as_ref().try_into().unwrap()
}

/// HMAC, which is also HKDF-Extract.
pub fn mac(key: &[u8], message: &[u8]) -> Vec<u8> {
    let hash = if key.len() == 48 { hmac::HMAC_SHA384 } else { hmac::HMAC_SHA256 };
    hmac::sign(&hmac::Key::new(hash, key), message).as_ref().to_vec()
}

pub fn expand_label(secret: &[u8], label: &str, context: &[u8], len: usize) -> Vec<u8> {
    let label = field(1, format!("tls13 {label}").as_bytes());
    let info = [&[0, len as u8], &label[..], &field(1, context), &[1]].concat();
    mac(secret, &info)[..len].to_vec()
}

/// Derive-Secret, with SHA-256.
pub fn derive(secret: &[u8], label: &str, messages: &[u8]) -> Vec<u8> {
    expand_label(secret, label, &sha256(messages), 32)
}

/// The stage of the key schedule that follows `secret`.
pub fn next_stage(secret: &[u8], input: &[u8]) -> Vec<u8> {
    mac(&derive(secret, "derived", &[]), input)
}

/// SSs or SSc, from a KEM's shared secret.
pub fn hpke_export(kem_id: u16, shared: &[u8], context: &str) -> Vec<u8> {
    let suite = [&b"HPKE-v1HPKE"[..], &kem_id.to_be_bytes(), &[0, 1, 0xFF, 0xFF]].concat();
    let labelled = |rest: &[u8]| [&suite, rest].concat();
    let expand = |key: &[u8], rest: &[u8]| mac(key, &[&[0, 32], &*labelled(rest), &[1]].concat());
    let psk_id_hash = mac(&[], &labelled(b"psk_id_hash"));
    let info_hash = mac(&[], &labelled(b"info_hashtls13 auth-kem"));
    let secret = mac(shared, &labelled(b"secret"));
    let exporter = expand(&secret, &[&b"exp\0"[..], &psk_id_hash, &info_hash].concat());
    expand(&exporter, format!("sec{context}").as_bytes())
}

pub fn plain_record(content_type: u8, payload: &[u8]) -> Vec<u8> {
    [&[content_type, 3, 3], &field(2, payload)[..]].concat()
}

/// A record around `inner`: content, content type and padding.
pub fn seal(cipher: Cipher, secret: &[u8], sequence: u64, inner: &[u8]) -> Vec<u8> {
    let (key, nonce) = traffic_key(cipher, secret, sequence);
    let header = [&[23, 3, 3], &(inner.len() as u16 + 16).to_be_bytes()[..]].concat();
    let mut body = inner.to_vec();
    key.seal_in_place_append_tag(nonce, aead::Aad::from(&header), &mut body).unwrap();
    [header, body].concat()
}

/// The content type and content of a record without padding.
pub fn open(cipher: Cipher, secret: &[u8], sequence: u64, record: &[u8]) -> Option<(u8, Vec<u8>)> {
    let (key, nonce) = traffic_key(cipher, secret, sequence);
    let mut body = record[5..].to_vec();
    let inner = key.open_in_place(nonce, aead::Aad::from(&record[..5]), &mut body).ok()?;
    inner.split_last().map(|(content_type, content)| (*content_type, content.to_vec()))
}

fn traffic_key(cipher: Cipher, secret: &[u8], sequence: u64) -> (aead::LessSafeKey, aead::Nonce) {
    let key = aead::UnboundKey::new(cipher, &expand_label(secret, "key", &[], cipher.key_len()));
    let mut nonce = expand_label(secret, "iv", &[], 12);
    nonce[4..].iter_mut().zip(sequence.to_be_bytes()).for_each(|(byte, count)| *byte ^= count);
    (aead::LessSafeKey::new(key.unwrap()), aead::Nonce::try_assume_unique_for_key(&nonce).unwrap())
}
