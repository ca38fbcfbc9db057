//! Text files as editors on any system save them.

use std::{ops::Range, path::Path};

use zeroize::Zeroizing;

use crate::{Error, LoadOptions, input};

/// The text of a file in UTF-8 or UTF-16, without a byte-order mark, and with `\n` ending its
/// lines. What is neither, such as a comment in Latin-1, becomes U+FFFD.
///
/// No other copy is left in memory, so the text may be a secret.
pub fn decode_text(bytes: &[u8]) -> String {
    // A string that grew would free its old copy unwiped. No byte makes more than three.
    let with_room = || Zeroizing::new(String::with_capacity(3 * bytes.len()));
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let (mut text, units) = (with_room(), bytes.as_chunks().0.iter().map(|&pair| unit(pair)));
        text.extend(
            char::decode_utf16(units).map(|one| one.unwrap_or(char::REPLACEMENT_CHARACTER)),
        );
        text
    };
    // Without a mark, the first character is taken to be ASCII.
    let converted = match bytes {
        [0xff, 0xfe, ..] | [1..0x80, 0, ..] => Some(utf16(u16::from_le_bytes)),
        [0xfe, 0xff, ..] | [0, 1..0x80, ..] => Some(utf16(u16::from_be_bytes)),
        _ if str::from_utf8(bytes).is_ok() => None,
        _ => Some(bytes.utf8_chunks().fold(with_room(), |mut text, chunk| {
            text.extend([chunk.valid(), if chunk.invalid().is_empty() { "" } else { "\u{fffd}" }]);
            text
        })),
    };
    let text = match &converted {
        Some(text) => text.as_str(),
        None => str::from_utf8(bytes).unwrap_or_default(),
    };
    let mut lines = text.trim_start_matches('\u{feff}').split('\r');
    let mut clean = String::with_capacity(text.len());
    clean.extend(lines.next());
    clean.extend(lines.flat_map(|line| ["\n", line.strip_prefix('\n').unwrap_or(line)]));
    clean
}

/// Reads a file of at most [`LoadOptions::max_file_size`] through [`decode_text`].
pub fn read_text<'a>(
    path: impl AsRef<Path>,
    options: impl Into<LoadOptions<'a>>,
) -> Result<String, Error> {
    input::load(path.as_ref(), options.into(), |bytes| Ok(decode_text(bytes)))
}

/// What to add to a syntax error at `place`, if a character there is not ASCII. Text that was
/// pasted from a web page has spaces, quotes and dashes that only look like the right ones.
pub fn look_alike_hint(text: &str, place: Range<usize>) -> String {
    let rest = text.get(place.start..).unwrap_or_default().char_indices();
    let mut within = rest.take_while(|(offset, _)| *offset < place.len().max(1));
    let found = within.find(|(_, character)| !character.is_ascii());
    found.map_or_else(String::new, |(_, character)| {
        format!("; the character U+{:04X} here is not ASCII", u32::from(character))
    })
}
