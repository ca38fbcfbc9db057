//! PEM (RFC 7468), read as loosely as editors, mail and Windows leave it.
//!
//! A body may be a private key. So its bytes are only ever tested in ways that give the same
//! answer for all 64 digits, and the digits go to a constant-time decoder.

use base64ct::{Base64, Encoding};
use kemtls_traits::SecretBytes;
use zeroize::Zeroizing;

use crate::{Error, ErrorKind};

const BEGIN: &[u8] = b"-----BEGIN";
const END: &[u8] = b"-----END";
const DASHES: &[u8] = b"-----";

/// One block, between its BEGIN and END lines.
pub struct Block {
    /// Its type, such as `CERTIFICATE`.
    pub label: String,
    /// None for a block under OpenSSL's old encryption, which headers announce.
    pub der: Option<SecretBytes>,
}

/// Every block in a text whose lines end in `\n`. Whatever stands around the blocks is skipped.
pub fn decode(text: &[u8]) -> Result<Vec<Block>, Error> {
    let mut blocks = Vec::new();
    let mut rest = text;
    while let Some((before, after)) = split(rest, BEGIN) {
        rest = after;
        let Some((label, after)) = split_label(after) else { continue };
        // Other tools skip a block that is commented out, so its root is meant to be distrusted.
        if last_line(before).iter().find(|byte| byte.cast_signed() > 0x20) == Some(&b'#') {
            continue;
        }
        let damaged = |problem| {
            let read = text.get(..text.len() - rest.len()).unwrap_or_default();
            ErrorKind::Pem { line: line_number(read), problem }
        };
        let (body, after) = split(after, END)
            .filter(|(body, _)| split(body, BEGIN).is_none())
            .ok_or_else(|| damaged("has no END line; is the file cut short?"))?;
        let der = match body.trim_ascii_start().starts_with(b"Proc-Type:") {
            true => None,
            false => Some(base64(body).ok_or_else(|| damaged("is not valid base64"))?),
        };
        blocks.push(Block { label: String::from_utf8_lossy(label.trim_ascii()).into(), der });
        rest = after;
    }
    Ok(blocks)
}

/// Decodes base64 among spaces, control characters and whatever is not ASCII, such as the
/// no-break spaces of a web page.
pub fn base64(text: &[u8]) -> Option<SecretBytes> {
    let mut digits = Zeroizing::new(Vec::<u8>::with_capacity(text.len()));
    digits.extend(text.iter().filter(|byte| byte.cast_signed() > 0x20));
    let mut bytes = SecretBytes::zeroed(digits.len());
    Base64::decode(&*digits, &mut bytes).ok().map(SecretBytes::from)
}

/// One block, in a buffer that never grew and so left no copy behind.
pub fn encode(label: &str, der: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(der.len().div_ceil(48) * 65 + 2 * label.len() + 32);
    text.extend(format!("-----BEGIN {label}-----\n").bytes());
    let mut line = Zeroizing::new([0; 64]);
    for bytes in der.chunks(48) {
        // 48 bytes always fit in 64 digits.
        text.extend(Base64::encode(bytes, &mut *line).unwrap_or_default().bytes());
        text.push(b'\n');
    }
    text.extend(format!("-----END {label}-----\n").bytes());
    text
}

/// One block as a string, for content that is no secret.
pub fn encode_public(label: &str, der: &[u8]) -> String {
    String::from_utf8_lossy(&encode(label, der)).into()
}

/// What stands before and after the first `marker`, which begins with a dash.
fn split<'a>(text: &'a [u8], marker: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    let mut dashes = text.iter().enumerate().filter(|(_, byte)| **byte == b'-');
    dashes.find_map(|(at, _)| {
        let (before, after) = text.split_at_checked(at)?;
        Some((before, after.strip_prefix(marker)?))
    })
}

fn split_label(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let end = text.iter().take(64).position(|byte| matches!(byte, b'-' | b'\n'))?;
    let (label, rest) = text.split_at_checked(end)?;
    Some((label, rest.strip_prefix(DASHES)?))
}

fn last_line(text: &[u8]) -> &[u8] {
    text.rsplit(|&byte| byte == b'\n').next().unwrap_or_default()
}

fn line_number(read: &[u8]) -> usize {
    1 + read.iter().filter(|&&byte| byte == b'\n').count()
}
