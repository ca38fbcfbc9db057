//! Name constraints (RFC 5280, section 4.2.1.10) on DNS names, IP addresses and URIs.

use std::net::IpAddr;

use kemtls_der::{self as asn1, Element, Reader, SEQUENCE};
use kemtls_util::text::printable;

use crate::{
    name::{self, DNS_NAME, IP_ADDRESS, URI},
    uri,
};

const PERMITTED: u8 = asn1::constructed(0);
const EXCLUDED: u8 = asn1::constructed(1);

/// The content of a CA's nameConstraints.
#[derive(Clone, Copy)]
pub struct NameConstraints<'a>(pub &'a [u8]);

impl<'a> NameConstraints<'a> {
    /// The extension's content, from the GeneralNames of its subtrees.
    pub fn encode(permitted: &[Vec<u8>], excluded: &[Vec<u8>]) -> Vec<u8> {
        let lists = [(PERMITTED, permitted), (EXCLUDED, excluded)].into_iter();
        let encode = |(tag, bases): (u8, &[Vec<u8>])| {
            let subtrees: Vec<_> = bases.iter().flat_map(|base| asn1::sequence(&[base])).collect();
            asn1::encode(tag, &[&subtrees])
        };
        lists.filter(|(_, bases)| !bases.is_empty()).flat_map(encode).collect()
    }

    /// Whether a certificate below the CA may hold this GeneralName. One that cannot be compared
    /// with a constraint of its kind may not.
    pub fn allow(self, name: Element<'_>) -> bool {
        let of_its_kind = |list| self.bases(list).filter(|base| base.tag == name.tag);
        let mut permitted = of_its_kind(PERMITTED).peekable();
        (permitted.peek().is_none() || permitted.any(|base| is_within(name, base) == Some(true)))
            && of_its_kind(EXCLUDED)
                .all(|base| is_within(name, base) == Some(false) && !overlaps(name, base))
    }

    /// How many subtrees there are.
    pub fn count(self) -> usize {
        self.bases(PERMITTED).count() + self.bases(EXCLUDED).count()
    }

    /// Each permitted subtree, and then each excluded one after the word "not", safe to print.
    pub fn describe(self) -> Vec<String> {
        let excluded = self.bases(EXCLUDED).map(|base| format!("not {}", describe(base)));
        self.bases(PERMITTED).map(describe).chain(excluded).collect()
    }

    fn bases(self, list: u8) -> impl Iterator<Item = Element<'a>> {
        let lists = Reader::new(self.0).filter(move |one| one.tag == list);
        let subtrees = lists.flat_map(|list| Reader::new(list.content));
        subtrees.filter(|one| one.tag == SEQUENCE).filter_map(|one| Reader::new(one.content).next())
    }
}

/// `None` if that cannot be told.
fn is_within(name: Element<'_>, base: Element<'_>) -> Option<bool> {
    if name.tag == IP_ADDRESS {
        let Some((network, mask)) = base.content.split_at_checked(name.content.len()) else {
            return Some(false);
        };
        let mut bytes = name.content.iter().zip(network).zip(mask);
        return Some(
            mask.len() == network.len() && bytes.all(|((a, b), mask)| (a ^ b) & mask == 0),
        );
    }
    let base = str::from_utf8(base.content).ok()?.to_ascii_lowercase();
    let text = name::decode(name)?;
    let is_below = |host: &str| match base.starts_with('.') {
        true => host.ends_with(&base),
        false => host == base || base.is_empty(),
    };
    match name.tag {
        DNS_NAME => Some(is_below(&text) || text.ends_with(&format!(".{base}"))),
        // The base is one host, or with a dot before it, the hosts below a domain.
        URI => uri::host(&text).filter(|host| name::dns_name(host).is_some()).map(is_below),
        _ => None,
    }
}

/// Whether `name` is a wildcard that covers `base`.
fn overlaps(name: Element<'_>, base: Element<'_>) -> bool {
    let base = String::from_utf8_lossy(base.content);
    name.tag == DNS_NAME && name::decode(name).is_some_and(|name| name::covers(&name, &base))
}

fn describe(base: Element<'_>) -> String {
    let text = printable(&String::from_utf8_lossy(base.content));
    let (network, mask) = base.content.split_at(base.content.len() / 2);
    let network: Option<IpAddr> = name::address(network);
    match (base.tag, network) {
        (DNS_NAME, _) => text,
        (URI, _) => format!("URIs at {text}"),
        (IP_ADDRESS, Some(network)) => {
            format!("{network}/{}", mask.iter().map(|byte| byte.count_ones()).sum::<u32>())
        }
        _ => "names of another kind".into(),
    }
}
