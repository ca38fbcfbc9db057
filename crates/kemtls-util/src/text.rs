//! Text from files and peers: decoding it, and showing it safely.

use std::ops::Range;

use zeroize::Zeroizing;

/// The text of a file, with `\n` ending its lines. It is UTF-8, unless a byte-order mark says that
/// it is UTF-16. Invalid bytes, such as those of a comment in Latin-1, become U+FFFD.
///
/// No unwiped copy is left in memory, so the text may be a secret.
pub fn decode(bytes: &[u8]) -> Zeroizing<String> {
    let mut decoder = encoding_rs::UTF_8.new_decoder();
    // With room for the worst case, the decoder takes all of its input in one call.
    let room = decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default();
    let mut text = Zeroizing::new(String::with_capacity(room));
    let _ = decoder.decode_to_string(bytes, &mut text, true);

    let mut lines = text.split('\r');
    let mut clean = Zeroizing::new(String::with_capacity(text.len()));
    clean.extend(lines.next());
    clean.extend(lines.flat_map(|line| ["\n", line.strip_prefix('\n').unwrap_or(line)]));
    clean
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

/// Escapes whatever could forge a line, move the cursor or reverse the direction of the text.
/// Printable ASCII stays as it is, so a second pass changes nothing.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            ' '..='~' => out.push(character),
            _ => out.extend(character.escape_debug()),
        }
    }
    out
}

/// Cuts text to 200 characters, so that a peer cannot fill a log through one error.
pub fn shorten(text: String) -> String {
    shorten_to(text, 200)
}

/// Cuts text to this many characters, and marks the cut with three dots.
pub fn shorten_to(mut text: String, characters: usize) -> String {
    if let Some((end, _)) = text.char_indices().nth(characters) {
        text.truncate(end);
        text.push_str("...");
    }
    text
}

/// Lower-case hexadecimal, in a time that does not depend on the bytes.
pub fn hex(bytes: impl AsRef<[u8]>) -> String {
    base16ct::lower::encode_string(bytes.as_ref())
}

/// Reads hexadecimal of either case, in a time that does not depend on the digits.
pub fn from_hex(digits: impl AsRef<[u8]>) -> Option<Vec<u8>> {
    base16ct::mixed::decode_vec(digits).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_reads_the_same_from_every_editor() {
        let clean = "# Müller\nname = \"bücher.example\"\n";
        for end in ["\n", "\r\n", "\r"] {
            let plain = clean.replace('\n', end);
            let marked = format!("\u{feff}{plain}");
            let utf16 = |order: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(order).collect();
            let utf16 = [u16::to_le_bytes, u16::to_be_bytes].map(utf16);
            for bytes in [plain.into_bytes(), marked.into_bytes()].into_iter().chain(utf16) {
                assert_eq!(*decode(&bytes), clean);
            }
        }
        assert_eq!(*decode(b"# M\xfcller\r\na = 1"), "# M\u{fffd}ller\na = 1");
    }

    #[test]
    fn only_the_mark_selects_utf_16() {
        assert_eq!(*decode(b"a\0b\0"), "a\0b\0");
    }

    #[test]
    fn nothing_printable_can_start_a_line_or_reverse_the_text() {
        let shown = printable("a\n\x1b[2J\u{202e}\"ü\\");
        assert_eq!(shown, r#"a\n\u{1b}[2J\u{202e}"ü\"#);
        assert_eq!(printable(&shown), shown);
    }

    #[test]
    fn shortening_counts_characters_and_not_bytes() {
        assert_eq!([3, 2].map(|most| shorten_to("äöü".into(), most)), ["äöü", "äö..."]);
    }
}
