//! Sizes, times and counts, as people write them.

use std::time::Duration;

/// Far enough to mean "never", and near enough to be added to any clock.
const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// Reads a number of bytes, such as `65536`, `64K` or `16MiB`.
pub fn parse_size(text: &str) -> Result<u64, &'static str> {
    let (digits, unit) = split_unit(text);
    let unit = match unit.to_ascii_lowercase().as_str() {
        "" | "b" => 1,
        "k" | "kib" => 1 << 10,
        "m" | "mib" => 1 << 20,
        "g" | "gib" => 1 << 30,
        _ => return Err("the unit must be KiB, MiB or GiB"),
    };
    let bytes = digits.parse().ok().and_then(|number: u64| number.checked_mul(unit));
    bytes.ok_or("expected a size such as 65536 or 16MiB")
}

/// Reads a time such as `500ms`, `10s` or `2m`. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let (number, unit) = split_unit(text);
    let unit = match unit {
        "ms" => 0.001,
        "" | "s" => 1.0,
        "m" | "min" => 60.0,
        "h" => 3600.0,
        "d" => 86_400.0,
        _ => return Err("the unit must be ms, s, m, h or d"),
    };
    let time = number.parse().ok().and_then(|n: f64| Duration::try_from_secs_f64(n * unit).ok());
    let time = time.filter(|time| !time.is_zero()).map(|time| time.min(LONGEST));
    time.ok_or("expected a time above zero, such as 500ms or 10s")
}

pub(super) fn parse_count(text: &str) -> Result<usize, &'static str> {
    text.parse().ok().filter(|count| *count > 0).ok_or("expected a whole number above zero")
}

fn split_unit(text: &str) -> (&str, &str) {
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    (number.trim(), text.strip_prefix(number).unwrap_or_default())
}
