//! Times to the second: as seconds since 1970, and as the text that messages and records hold.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use der::DateTime;

/// The seconds in a day.
pub const DAY: u64 = 24 * 60 * 60;

/// A time as messages show it: RFC 3339, in UTC, to the second.
pub fn format_time(time: SystemTime) -> String {
    date_time(seconds(time)).to_string()
}

/// The reverse of [`format_time`].
pub fn parse(text: &str) -> Option<SystemTime> {
    Some(system_time(text.parse::<DateTime>().ok()?.unix_duration().as_secs()))
}

/// The whole seconds since 1970. Anything earlier counts as 1970.
pub fn seconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs())
}

/// The reverse of [`seconds`].
pub fn system_time(seconds: u64) -> SystemTime {
    UNIX_EPOCH.checked_add(Duration::from_secs(seconds)).unwrap_or(UNIX_EPOCH)
}

/// The date and time of day in UTC. Anything later than the year 9999 counts as its last second.
pub fn date_time(seconds: u64) -> DateTime {
    DateTime::from_unix_duration(Duration::from_secs(seconds)).unwrap_or(DateTime::INFINITY)
}
