//! The names that we write into certificates and requests.

use std::{collections::HashSet, net::IpAddr};

use kemtls_der as asn1;
use kemtls_pki::{Error, ErrorKind, ServerName, canonical_name};
use kemtls_x509::{certificate::oid, name, uri};

/// RFC 5280's ub-common-name.
const MAX_COMMON_NAME_LEN: usize = 64;

/// The canonical form of each name, once. There must be one at least.
pub(crate) fn canonical_names(names: &[impl AsRef<str>]) -> Result<Vec<String>, Error> {
    if names.is_empty() {
        return Err(ErrorKind::InvalidRequest("a certificate needs a name").into());
    }
    let (mut distinct, mut seen) = (Vec::new(), HashSet::new());
    for name in names {
        let name = match name.as_ref() {
            name if uri::is_uri(name.trim()) => ServerName::parse(name)?.to_string(),
            name => canonical_name(name)?,
        };
        distinct.extend(seen.insert(name.clone()).then_some(name));
    }
    Ok(distinct)
}

/// The GeneralNames for canonical names.
pub(crate) fn alt_names(names: &[String]) -> Vec<u8> {
    let encoded = names.iter().flat_map(|one| name::encode(one));
    asn1::sequence(&[&encoded.collect::<Vec<_>>()])
}

/// The content of a Name whose common name is the first of `names` that fits; empty if none does.
/// An IP address never fits, since public CAs refuse a request that has one there. Nor does a
/// URI, since some programs would take it for a host.
pub(crate) fn name_for(names: &[String]) -> Vec<u8> {
    let fits = |name: &&String| {
        name.len() <= MAX_COMMON_NAME_LEN && name.parse::<IpAddr>().is_err() && !uri::is_uri(name)
    };
    let Some(name) = names.iter().find(fits) else { return Vec::new() };
    let id = asn1::encode(asn1::OID, &[oid::COMMON_NAME]);
    let value = asn1::encode(asn1::UTF8_STRING, &[name.as_bytes()]);
    asn1::encode(asn1::SET, &[&asn1::sequence(&[&id, &value])])
}
