//! Lengths of time, as people write them in flags and configuration files.

use std::time::Duration;

/// Far enough to mean "never", and near enough to be added to any clock.
const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// The spellings of each unit, longest unit first. The first spelling is the one that we write.
const UNITS: [(&[&str], Duration); 6] = [
    (&["d"], Duration::from_secs(24 * 3600)),
    (&["h"], Duration::from_secs(3600)),
    (&["m", "min"], Duration::from_secs(60)),
    (&["s"], Duration::from_secs(1)),
    (&["ms"], Duration::from_millis(1)),
    // The micro sign and the Greek letter look alike.
    (&["us", "\u{b5}s", "\u{3bc}s"], Duration::from_micros(1)),
];

/// Reads a length of time such as `500ms`, `1.5s` or `1h30m`. A number alone counts in `bare_unit`.
///
/// Zero is taken. Anything above a hundred years is read as a hundred years.
pub fn parse_duration(text: &str, bare_unit: Duration) -> Result<Duration, &'static str> {
    let (mut rest, mut total, mut last_unit) = (text.trim(), Duration::ZERO, None);
    loop {
        let (number, after) = split_number(rest).ok_or(EXPECTED)?;
        let after = after.trim_start();
        let (name, after) =
            after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
        rest = after.trim_start();
        let unit = match UNITS.iter().find(|(names, _)| names.contains(&name)) {
            Some((_, unit)) => *unit,
            None if !name.is_empty() => return Err("the unit must be us, ms, s, m, h or d"),
            None if !rest.is_empty() => return Err(EXPECTED),
            None if last_unit.is_some() => return Err("each part needs its unit, as in 1h30m"),
            None => bare_unit,
        };
        // `1m500m` is more likely a slip for `1m500ms` than a sum.
        if last_unit.replace(unit).is_some_and(|last| last <= unit) {
            return Err("the units must go from larger to smaller, as in 1h30m");
        }
        let part = Duration::try_from_secs_f64(number * unit.as_secs_f64());
        total = total.saturating_add(part.map_err(|_| EXPECTED)?).min(LONGEST);
        if rest.is_empty() {
            return Ok(total);
        }
    }
}

const EXPECTED: &str = "expected a time such as 500ms, 10s or 1h30m";

/// Writes a length of time, to the microsecond, as [`parse_duration`] reads it.
pub fn format_duration(time: Duration) -> String {
    let (mut text, mut rest) = (String::new(), time.as_micros());
    for (names, unit) in UNITS {
        if let (count @ 1.., Some(name)) = (rest / unit.as_micros(), names.first()) {
            text += &format!("{count}{name}");
        }
        rest %= unit.as_micros();
    }
    if text.is_empty() { "0s".into() } else { text }
}

/// The number that `text` begins with, and what follows it. No unit begins with an `e`, so that
/// letter can only be an exponent.
fn split_number(text: &str) -> Option<(f64, &str)> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit() || ".+-eE".contains(c));
    let number: f64 = text.strip_suffix(rest)?.parse().ok()?;
    number.is_sign_positive().then_some((number, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn every_usual_spelling_gives_its_exact_time() {
        for (text, micros) in [
            ("1h30m", 5_400_000_000),
            (" 1h 30 min ", 5_400_000_000),
            ("1d2h3m4s5ms6us", 93_784_005_006),
            ("1.5h", 5_400_000_000),
            ("90", 90_000_000),
            ("0.3", 300_000),
            (".5s", 500_000),
            ("+5", 5_000_000),
            ("1e3ms", 1_000_000),
            ("1e-3", 1000),
            ("50 ms", 50_000),
            ("200us", 200),
            ("200\u{b5}s", 200),
            ("0", 0),
        ] {
            assert_eq!(parse_duration(text, SECOND), Ok(Duration::from_micros(micros)), "{text}");
        }
        assert_eq!(parse_duration("50", Duration::from_millis(1)), parse_duration("50ms", SECOND));
        assert_eq!(parse_duration("99999999d", SECOND), Ok(LONGEST));
    }

    #[test]
    fn what_is_ambiguous_or_no_time_is_refused_with_its_cause() {
        for (text, words) in [
            ("1h30", "each part needs its unit"),
            ("1m500m", "from larger to smaller"),
            ("5 weeks", "the unit must be"),
            ("1M", "the unit must be"),
            ("1,5s", "expected a time"),
            ("1 30m", "expected a time"),
            ("1h-30m", "expected a time"),
            ("-5", "expected a time"),
            ("nan", "expected a time"),
            ("1e999", "expected a time"),
            ("s", "expected a time"),
            ("", "expected a time"),
        ] {
            assert!(parse_duration(text, SECOND).unwrap_err().contains(words), "{text}");
        }
    }

    #[test]
    fn a_time_is_written_as_it_is_read() {
        for text in ["0s", "500ms", "10s", "1h30m", "1d1us"] {
            assert_eq!(format_duration(parse_duration(text, SECOND).unwrap()), text);
        }
    }
}
