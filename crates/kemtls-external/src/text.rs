//! Reading and quoting the fields that a program prints.

/// The start of `text` in quotes, with its control characters escaped.
pub(crate) fn quoted(text: &str) -> String {
    const SHOWN: usize = 200;
    let start: String = text.chars().take(SHOWN).collect();
    format!("{start:?}{}", if start.len() < text.len() { "..." } else { "" })
}

/// A number of decimal digits alone. `parse` would also take a plus sign.
pub(crate) fn number(text: &str) -> Option<u64> {
    text.parse().ok().filter(|_| text.bytes().all(|byte| byte.is_ascii_digit()))
}
