//! The dates of certificates and CRLs, between DER and seconds since 1970.

use der::DateTime;
use kemtls_der::{self as asn1, Element};
use kemtls_util::time::date_time;

/// Reads the two forms of RFC 5280, section 4.1.2.5. Anything before 1970 counts as 1970.
pub fn decode(element: Element<'_>) -> Option<u64> {
    let (pairs, []) = element.content.strip_suffix(b"Z")?.as_chunks::<2>() else { return None };
    let number = |&[tens, ones]: &[u8; 2]| {
        (tens.is_ascii_digit() && ones.is_ascii_digit()).then(|| (tens - b'0') * 10 + (ones - b'0'))
    };
    let (century, rest) = match (element.tag, pairs) {
        (asn1::UTC_TIME, [year, ..]) => (if number(year)? < 50 { 20 } else { 19 }, pairs),
        (asn1::GENERALIZED_TIME, [century, rest @ ..]) => (number(century)?, rest),
        _ => return None,
    };
    let [year, month, day, hour, minute, second] = rest else { return None };
    let year = u16::from(century) * 100 + u16::from(number(year)?);
    if year < 1970 {
        return Some(0);
    }
    let (month, day) = (number(month)?, number(day)?);
    let time = DateTime::new(year, month, day, number(hour)?, number(minute)?, number(second)?);
    Some(time.ok()?.unix_duration().as_secs())
}

/// Writes the form that section 4.1.2.5 prescribes for that year.
pub fn encode(seconds: u64) -> Vec<u8> {
    let time = date_time(seconds);
    let (tag, year) = match time.year() {
        year @ ..2050 => (asn1::UTC_TIME, format!("{:02}", year % 100)),
        year => (asn1::GENERALIZED_TIME, year.to_string()),
    };
    let rest = [time.month(), time.day(), time.hour(), time.minutes(), time.seconds()];
    let rest = rest.map(|part| format!("{part:02}")).concat();
    asn1::encode(tag, &[year.as_bytes(), rest.as_bytes(), b"Z"])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_encoding_changes_in_2050() {
        let new_year = 2_524_608_000;
        assert_eq!(encode(new_year - 1), b"\x17\x0d491231235959Z");
        assert_eq!(encode(new_year), b"\x18\x0f20500101000000Z");
        for time in [new_year - 1, new_year] {
            assert_eq!(decode(asn1::Reader::new(&encode(time)).next().unwrap()), Some(time));
        }
    }
}
