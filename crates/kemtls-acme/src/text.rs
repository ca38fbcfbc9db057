//! Base64url, random tokens, and other people's text.

use std::fmt::Display;

use aws_lc_rs::{digest, rand};
use base64ct::{Base64UrlUnpadded, Encoding};
use serde::de::{DeserializeOwned, Error as _};
use zeroize::Zeroizing;

use crate::Error;

pub(crate) fn encode(bytes: impl AsRef<[u8]>) -> String {
    Base64UrlUnpadded::encode_string(bytes.as_ref())
}

/// Refuses padding and stray bits (RFC 8555, section 6.1), so a value has one spelling.
pub(crate) fn decode(text: &str) -> Option<Vec<u8>> {
    Base64UrlUnpadded::decode_vec(text).ok()
}

/// Reads a JSON object. serde alone would take a list for a structure's fields.
pub(crate) fn object<T: DeserializeOwned>(json: &[u8]) -> serde_json::Result<T> {
    match json.trim_ascii_start().starts_with(b"{") {
        true => serde_json::from_slice(json),
        false => Err(serde_json::Error::custom("it must be a JSON object")),
    }
}

/// The SHA-256, in base64url.
pub(crate) fn hash(bytes: impl AsRef<[u8]>) -> String {
    encode(digest::digest(&digest::SHA256, bytes.as_ref()))
}

pub(crate) fn random<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    rand::fill(&mut bytes).map_err(|_| Error::Crypto)?;
    Ok(bytes)
}

/// A key for a MAC. It begins with a letter, so that no command line takes it for a flag.
pub(crate) fn new_secret() -> Result<Zeroizing<String>, Error> {
    let mut bytes = Zeroizing::new([0; 32]);
    rand::fill(&mut *bytes).map_err(|_| Error::Crypto)?;
    let [first, ..] = &mut *bytes;
    *first &= 0x7f;
    Ok(Zeroizing::new(encode(bytes.as_slice())))
}

/// A name for a resource that nobody can guess, and that cannot pass for a command's flag.
pub(crate) fn new_id() -> Result<String, Error> {
    random::<16>().map(kemtls_util::text::hex)
}

/// Whether the text is safe as a file's name, in a URL and in a database.
pub(crate) fn is_token(text: &str) -> bool {
    text.len() <= 200 && is_base64url(text)
}

pub(crate) fn is_base64url(text: &str) -> bool {
    !text.is_empty()
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

/// Cuts the text short, and escapes what could forge a line or move the cursor.
pub(crate) fn printable(text: &str) -> String {
    const MAX_CHARACTERS: usize = 1000;
    kemtls_util::text::printable(&kemtls_util::text::shorten_to(text.into(), MAX_CHARACTERS))
}

/// Names the flag of `kemtls acme serve` that an error concerns, for the CA's log or its client.
pub(crate) fn with_flag(error: impl Display, setting: Option<&str>) -> String {
    match setting {
        Some(setting) => format!("{error} (set by --{setting})"),
        None => error.to_string(),
    }
}
