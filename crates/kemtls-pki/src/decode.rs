//! Text files as editors on any system save them.

use std::path::Path;

use crate::{Error, LoadOptions, input};

/// The text of a file in UTF-8 or UTF-16, without a byte-order mark, and with `\n` ending its
/// lines. What is neither, such as a comment in Latin-1, becomes U+FFFD.
pub fn decode_text(bytes: &[u8]) -> String {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = bytes.as_chunks().0.iter().map(|&pair| unit(pair)).collect();
        String::from_utf16_lossy(&units)
    };
    // Without a mark, the first character is taken to be ASCII.
    let text = match bytes {
        [0xff, 0xfe, ..] | [1..0x80, 0, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..0x80, ..] => utf16(u16::from_be_bytes),
        _ => String::from_utf8_lossy(bytes).into(),
    };
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// Reads a file of at most [`LoadOptions::max_file_size`] through [`decode_text`].
pub fn read_text<'a>(
    path: impl AsRef<Path>,
    options: impl Into<LoadOptions<'a>>,
) -> Result<String, Error> {
    input::load(path.as_ref(), options.into(), |bytes| Ok(decode_text(bytes)))
}
