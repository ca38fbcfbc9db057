//! Reads the times, rates and percentages of the lab's flags.

use std::time::Duration;

use kemtls_util::duration::parse_duration;

const MILLISECOND: Duration = Duration::from_millis(1);

/// A delay of the link, in milliseconds, from `200us` or `1.5s`. A bare number is milliseconds.
pub(super) fn milliseconds(text: &str) -> Result<f64, &'static str> {
    let time = parse_duration(text, MILLISECOND)?;
    let ms = time.as_nanos() as f64 / 1e6;
    if ms <= 60_000.0 { Ok(ms) } else { Err("the longest is 60s") }
}

/// A time above zero, from `500ms`, `10s` or `1h30m`. A bare number is seconds.
pub(crate) fn duration(text: &str) -> Result<Duration, &'static str> {
    let time = parse_duration(text, Duration::from_secs(1))?;
    let is_in_range = (MILLISECOND..=Duration::from_secs(24 * 3600)).contains(&time);
    if is_in_range { Ok(time) } else { Err("expected a time from 1ms to 24h") }
}

/// Bits a second, from `46kbit`, `20Mbit/s` or `1Gbps`; infinite for `unlimited`.
pub(super) fn rate(text: &str) -> Result<f64, String> {
    const EXPECTED: &str =
        "expected bits a second, such as 46kbit, 20Mbit or 1Gbit, or `unlimited`";
    if text.trim().eq_ignore_ascii_case("unlimited") {
        return Ok(f64::INFINITY);
    }
    let (number, unit) = split(text).ok_or(EXPECTED)?;
    // A capital B means bytes, and `tc` reads `bps` so too; only the spellings for bits pass.
    let prefix = ["bit/s", "bit", "bps", "b/s"].iter().find_map(|bits| unit.strip_suffix(bits));
    let scale = match prefix.unwrap_or(unit) {
        "" if prefix.is_some() => 1.0,
        "k" | "K" => 1e3,
        "m" | "M" => 1e6,
        "g" | "G" => 1e9,
        _ => return Err(EXPECTED.into()),
    };
    Some(number * scale).filter(|rate| *rate >= 1e3).ok_or_else(|| "the least is 1kbit".into())
}

/// Per cent, from `0.5%`. A bare 0.01 could mean either, so only zero may go without the sign.
pub(super) fn percent(text: &str) -> Result<f64, String> {
    match split(text) {
        Some((share, "%")) if share < 100.0 => Ok(share),
        Some((0.0, "")) => Ok(0.0),
        _ => Err("expected a share below 100%, with its sign, such as 0.5%".into()),
    }
}

pub(crate) fn show_rate(bits_per_second: f64) -> String {
    match bits_per_second {
        rate @ 1e9.. => format!("{} Gbit/s", rate / 1e9),
        rate @ 1e6.. => format!("{} Mbit/s", rate / 1e6),
        rate => format!("{} kbit/s", rate / 1e3),
    }
}

fn split(text: &str) -> Option<(f64, &str)> {
    let text = text.trim();
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let number: f64 = text.strip_suffix(unit)?.parse().ok()?;
    number.is_finite().then_some((number, unit.trim_start()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_spellings_are_read() {
        for (text, ms) in [("50", 50.0), ("50 ms", 50.0), ("200us", 0.2), ("1.5s", 1500.0)] {
            assert_eq!(milliseconds(text), Ok(ms));
        }
        for (text, bits) in [("46kbit", 46e3), ("20 Mbit/s", 2e7), ("1Gbps", 1e9), ("2M", 2e6)] {
            assert_eq!(rate(text), Ok(bits));
        }
        assert_eq!((percent("0.5%"), percent("0")), (Ok(0.5), Ok(0.0)));
        assert_eq!(duration("2"), Ok(Duration::from_secs(2)));
        assert_eq!(duration("1h30m"), Ok(Duration::from_secs(5400)));
    }

    #[test]
    fn what_is_ambiguous_or_impossible_is_refused() {
        assert!(["-5", "nan", "1e9", "5 days", "", "61s"].iter().all(|t| milliseconds(t).is_err()));
        assert!(["100", "10MB/s", "10MBps", "0kbit", "fast"].iter().all(|t| rate(t).is_err()));
        assert!(["0.01", "100%", "-1%", "1,5%"].iter().all(|t| percent(t).is_err()));
        assert!(duration("0").is_err() && duration("25h").is_err());
    }
}
