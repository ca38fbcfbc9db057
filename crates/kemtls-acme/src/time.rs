//! Times, held as seconds since 1970, signed as the database has them.

use std::time::SystemTime;

use jiff::Timestamp;

pub(crate) const HOUR: i64 = 60 * 60;
pub(crate) const DAY: i64 = 24 * HOUR;

pub(crate) fn now() -> i64 {
    seconds(SystemTime::now())
}

pub(crate) fn seconds(time: SystemTime) -> i64 {
    kemtls_util::time::seconds(time).try_into().unwrap_or(0)
}

pub(crate) fn system_time(seconds: i64) -> SystemTime {
    kemtls_util::time::system_time(seconds.try_into().unwrap_or(0))
}

pub(crate) fn format(seconds: i64) -> String {
    kemtls_util::time::format_time(system_time(seconds))
}

/// Reads RFC 3339, and drops the fraction of a second.
pub(crate) fn parse(text: &str) -> Option<i64> {
    text.parse().ok().map(Timestamp::as_second)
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
        assert_eq!(parse("2016-12-31T23:59:60Z"), parse("2016-12-31T23:59:59Z"));
        for text in [
            "",
            "2025-01-02",
            "2025-01-02T04:00:00",
            "2025-13-02T04:00:00Z",
            "2025-01-02T04:00:0éZ",
            "2025-01-02T04:00:00+99:99",
        ] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
