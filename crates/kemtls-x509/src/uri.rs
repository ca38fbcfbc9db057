//! URIs as names (RFC 5280, section 4.2.1.6), such as SPIFFE's `spiffe://example.org/app`.
//!
//! Only `SCHEME://HOST…` and `urn:…` count. No DNS name or IP address can be written like that, so
//! all three kinds can share one list of names.

/// The most bytes that a URI may have.
pub const MAX_LEN: usize = 2048;

/// Whether the text has the shape of a URI. It may still be invalid.
pub fn is_uri(name: &str) -> bool {
    name.contains("://") || name.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("urn:"))
}

/// The URI with its scheme and host in lower case, or what is wrong with it. Section 7.4 compares
/// all else exactly.
pub fn canonical(uri: &str) -> Result<String, &'static str> {
    let is_allowed = |byte: u8| byte.is_ascii_graphic() && !br#""<>\^`{|}"#.contains(&byte);
    if uri.len() > MAX_LEN {
        return Err("a URI may have 2048 bytes at most");
    }
    if !uri.bytes().all(is_allowed) {
        return Err(
            "a URI is ASCII without spaces, quotes or braces; write others as %20 and so on",
        );
    }
    let expected = "a URI is written as spiffe://example.org/app, or starts with urn:";
    let (scheme, rest) = uri.split_once(':').ok_or(expected)?;
    let scheme = scheme.to_ascii_lowercase();
    let is_scheme = scheme.starts_with(|first: char| first.is_ascii_alphabetic())
        && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte));
    match split_authority(rest) {
        Some((authority, path)) if is_scheme && !authority.is_empty() => {
            let host_start = authority.rfind('@').map_or(0, |at| at + 1);
            let (user, host) = authority.split_at(host_start);
            Ok(format!("{scheme}://{user}{}{path}", host.to_ascii_lowercase()))
        }
        None if scheme == "urn" && !rest.is_empty() => Ok(format!("urn:{rest}")),
        _ => Err(expected),
    }
}

/// The host of a URI, without user and port.
pub fn host(uri: &str) -> Option<&str> {
    let (authority, _) = split_authority(uri.split_once(':')?.1)?;
    authority.rsplit('@').next()?.split(':').next()
}

/// What follows the host and port.
pub fn path(uri: &str) -> Option<&str> {
    Some(split_authority(uri.split_once(':')?.1)?.1)
}

/// Whether `uri` is below `prefix`, which ends in a slash. One that could climb out again with
/// `..` is not, since a backend might resolve that.
pub fn is_below(uri: &str, prefix: &str) -> bool {
    uri.strip_prefix(prefix).is_some_and(|rest| {
        let plain = rest.to_ascii_lowercase().replace("%2e", ".").replace("%2f", "/");
        !rest.is_empty() && !plain.split(['/', '?', '#', ';']).any(|segment| segment == "..")
    })
}

fn split_authority(after_scheme: &str) -> Option<(&str, &str)> {
    let rest = after_scheme.strip_prefix("//")?;
    Some(rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len())))
}
