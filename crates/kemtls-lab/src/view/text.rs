//! Numbers and names, made fit to be shown.

/// Three or four significant digits, or a whole number with its thousands marked.
pub(crate) fn number(value: f64) -> String {
    let size = value.abs();
    if !value.is_finite() {
        return "–".into();
    } else if size >= 1e15 || (size < 1e-6 && size > 0.0) {
        return format!("{value:.2e}");
    } else if size < 999.95 && size.fract() != 0.0 {
        let decimals = (2.0 - size.log10().floor()).max(1.0) as usize;
        return format!("{value:.decimals$}");
    }
    let digits = format!("{size:.0}");
    let mut text = String::from(if value < 0.0 { "-" } else { "" });
    for (at, digit) in digits.chars().enumerate() {
        if at > 0 && (digits.len() - at) % 3 == 0 {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

pub(crate) fn with_unit(value: f64, unit: &str) -> String {
    format!("{} {unit}", number(value)).trim_end().into()
}

/// Such as "1 round trip" or "2 round trips".
pub(crate) fn count(count: u32, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}

/// One line that cannot steer a terminal, turn its neighbours round, or make XML ill-formed.
pub(crate) fn plain(text: &str) -> String {
    let shown = |c: char| match c {
        '\t' | '\n' | '\r' => ' ',
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => '\u{fffd}',
        c if c.is_control() => '\u{fffd}',
        c => c,
    };
    text.chars().map(shown).collect()
}

/// For the content of an HTML or SVG element, or of a quoted attribute. Lines stay lines.
pub(crate) fn escape(text: &str) -> String {
    let lines: Vec<String> = text.lines().map(plain).collect();
    let mut escaped = String::new();
    for c in lines.join("\n").chars() {
        match c {
            '&' | '<' | '>' | '"' | '\'' | '\n' => escaped += &format!("&#{};", u32::from(c)),
            c => escaped.push(c),
        }
    }
    escaped
}

/// For a file's name or an element's id.
pub(crate) fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_ascii_lowercase().chars().take(100).collect()
}

/// What two spellings of a name have in common.
pub(crate) fn letters(name: &str) -> String {
    name.trim().replace(['-', '_'], "").to_lowercase()
}

/// Breaks a paragraph between words.
pub(crate) fn wrap(text: &str, fits: impl Fn(&str) -> bool) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if fits(&format!("{line} {word}")) => *line += &format!(" {word}"),
            _ => lines.push(word.into()),
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_leading_digits() {
        let values = [0.0, 0.01234, 1.5, 52.149, 102.44, 999.96, 800.0, -1_045_125.4, f64::NAN];
        let expected = ["0", "0.0123", "1.50", "52.1", "102.4", "1,000", "800", "-1,045,125", "–"];
        assert_eq!(values.map(number), expected);
    }

    #[test]
    fn a_name_can_be_no_markup_no_escape_sequence_and_no_path() {
        assert_eq!(escape("<a b=\"&'\">"), "&#60;a b=&#34;&#38;&#39;&#34;&#62;");
        assert_eq!(plain("a\x1b[2J\u{202e}\nb"), "a\u{fffd}[2J\u{fffd} b");
        assert_eq!(slug("../Level 1/é.svg"), "level-1-svg");
    }
}
