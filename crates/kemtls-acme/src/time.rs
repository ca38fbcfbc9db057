//! Times, held as seconds since 1970.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub(crate) const HOUR: i64 = 60 * 60;
pub(crate) const DAY: i64 = 24 * HOUR;

pub(crate) fn now() -> i64 {
    seconds(SystemTime::now())
}

pub(crate) fn seconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs().try_into().unwrap_or(0))
}

pub(crate) fn system_time(seconds: i64) -> SystemTime {
    let since = Duration::from_secs(seconds.try_into().unwrap_or(0));
    UNIX_EPOCH.checked_add(since).unwrap_or(UNIX_EPOCH)
}

pub(crate) fn format(seconds: i64) -> String {
    kemtls_util::time::format_time(system_time(seconds))
}

/// Reads RFC 3339, and drops the fraction of a second.
pub(crate) fn parse(text: &str) -> Option<i64> {
    let text = text.to_ascii_uppercase();
    let (clock, rest) = text.split_at_checked("2025-01-02T04:00:00".len())?;
    let local =
        seconds(UNIX_EPOCH + format!("{clock}Z").parse::<der::DateTime>().ok()?.unix_duration());
    let zone = rest.trim_start_matches(|c: char| c == '.' || c.is_ascii_digit());
    let (sign, offset) = match zone.split_at_checked(1)? {
        ("Z", "") => return Some(local),
        ("+", offset) => (-1, offset),
        ("-", offset) => (1, offset),
        _ => return None,
    };
    let (hours, minutes) = offset.split_once(':')?;
    let [hours, minutes] = [hours, minutes].map(|part| part.parse::<u8>().ok().map(i64::from));
    Some(local + sign * (hours? * HOUR + minutes? * 60))
}

/// When to renew, for want of better advice: in the tenth of a lifetime that ends at two thirds.
pub(crate) fn renewal_window(not_before: i64, not_after: i64) -> (i64, i64) {
    let lifetime = not_after - not_before;
    let end = not_after - lifetime / 3;
    (end - (lifetime / 10).max(1), end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fractions_and_offsets_are_understood() {
        for text in [
            "2025-01-02T04:00:00Z",
            "2025-01-02t04:00:00.987654321z",
            "2025-01-02T09:30:00+05:30",
            "2025-01-01T20:00:00.5-08:00",
        ] {
            assert_eq!(parse(text), Some(1_735_790_400), "{text}");
        }
        for text in [
            "",
            "2025-01-02",
            "2025-01-02T04:00:00",
            "2025-13-02T04:00:00Z",
            "2025-01-02T04:00:0éZ",
        ] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
