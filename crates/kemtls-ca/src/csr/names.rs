//! The names that a request holds, wherever it holds them.
//!
//! Each is certified, or makes the request unfit, or is listed as left out. None is certified from
//! a place that other tools do not show, since the CA's operator may have read the request there.

use std::{collections::HashSet, net::IpAddr};

use kemtls_der::{self as asn1, Element, Reader, SEQUENCE, SET};
use kemtls_pki::{Error, ErrorKind, canonical_name};
use kemtls_util::text::{printable, shorten};
use kemtls_x509::{
    certificate::oid,
    extension::{self, once},
    name, text,
};

use super::refusal;

/// Half of the largest certificate that can be validated.
const MAX_NAMES_LEN: usize = 32 << 10;

/// Attributes that hold extensions: PKCS#9's extensionRequest, and Microsoft's older one.
const EXTENSIONS: &str = "1.2.840.113549.1.9.14";
const MICROSOFT_EXTENSIONS: &str = "1.3.6.1.4.1.311.2.1.14";
/// PKCS#9's extendedCertificateAttributes, which holds further attributes.
const NESTED_ATTRIBUTES: &str = "1.2.840.113549.1.9.9";
/// Microsoft's pairs of a name and a value, where `SAN` asks for alternative names as text.
const NAME_VALUE_PAIR: &str = "1.3.6.1.4.1.311.13.2.1";
/// subjectAltName, and the OID that X.509's drafts gave it.
const ALT_NAMES: [&str; 2] = ["2.5.29.17", "2.5.29.7"];
/// PKCS#9's emailAddress, unstructuredName and unstructuredAddress, which describe the subject.
const DESCRIPTIONS: [&str; 3] =
    ["1.2.840.113549.1.9.1", "1.2.840.113549.1.9.2", "1.2.840.113549.1.9.8"];

#[derive(Clone, Default)]
pub(super) struct Names {
    /// In canonical form, each once.
    pub(super) certified: Vec<String>,
    /// The common names that are a host's, in canonical form.
    pub(super) common: Vec<String>,
    /// The rest of what describes the subject, safe to print.
    pub(super) left_out: Vec<String>,
    /// Why no certificate can have the names that it asks for.
    unfit: Option<String>,
}

/// What the attributes of a request say about names.
#[derive(Default)]
struct Places<'a> {
    /// The GeneralNames under each of the two attributes for extensions.
    standard: &'a [u8],
    microsoft: &'a [u8],
    /// The OID of another place that asks for names.
    unusual: Option<String>,
    /// Each as an AttributeTypeAndValue.
    descriptions: Vec<Vec<u8>>,
}

impl Names {
    /// From the content of the subject, and the type and values of each attribute.
    pub(super) fn read(subject: &[u8], attributes: &[(&[u8], &[u8])]) -> Result<Self, Error> {
        let places = Places::read(attributes).ok_or(ErrorKind::Malformed("certificate request"))?;
        let described: usize = places.descriptions.iter().map(Vec::len).sum();
        let listed = places.standard.len().max(places.microsoft.len());
        if subject.len() + described + listed > MAX_NAMES_LEN {
            return Err(refusal(format_args!(
                "its names take more than the {MAX_NAMES_LEN} bytes that fit into a certificate"
            )));
        }

        let mut names = Self::default();
        match (places.standard, places.microsoft) {
            ([], []) => names.add([only_common_name(subject)]),
            ([], list) | (list, []) => names.add(Reader::new(list).map(alt_name)),
            (standard, microsoft) => {
                names.add(Reader::new(standard).map(alt_name));
                let certified: HashSet<_> = names.certified.iter().cloned().collect();
                names.add(Reader::new(microsoft).map(|name| match alt_name(name)? {
                    name if certified.contains(&name) => Ok(name),
                    name => Err(format!(
                        "it asks for {name} in Microsoft's attribute for extensions, but not in \
                         the standard one"
                    )),
                }));
            }
        }
        if let Some(id) = places.unusual {
            names.unfit = Some(format!(
                "it asks for names under {id}; they belong in the subjectAltName of its \
                 extensionRequest"
            ));
        }
        let pairs = Reader::new(subject).flat_map(|set| Reader::new(set.content));
        let pairs =
            pairs.map(|pair| pair.encoded).chain(places.descriptions.iter().map(|it| &**it));
        pairs.for_each(|pair| names.describe(&asn1::encode(SET, &[pair])));
        Ok(names)
    }

    pub(super) fn add(&mut self, asked: impl IntoIterator<Item = Result<String, String>>) {
        let mut seen: HashSet<_> = self.certified.iter().cloned().collect();
        for name in asked {
            match name {
                Ok(name) => self.certified.extend(seen.insert(name.clone()).then_some(name)),
                Err(problem) => _ = self.unfit.get_or_insert(problem),
            }
        }
    }

    /// A name that cannot be certified is not dropped, or the holder would find out from a peer.
    pub(super) fn check(&self) -> Result<(), Error> {
        if let Some(problem) = &self.unfit {
            return Err(refusal(problem));
        }
        match self.common.iter().find(|name| is_qualified(name) && !self.covers(name)) {
            Some(name) => Err(refusal(format_args!(
                "its common name {name} is not in its subjectAltName, where peers look; list every \
                 name there"
            ))),
            None => Ok(()),
        }
    }

    fn covers(&self, name: &str) -> bool {
        self.certified.iter().any(|listed| name::covers(listed, name))
    }

    /// Takes note of a Name with one attribute.
    fn describe(&mut self, part: &[u8]) {
        let host = text::common_name(part).and_then(|name| canonical_name(&name).ok());
        if !host.as_ref().is_some_and(|host| is_qualified(host) || self.covers(host)) {
            self.left_out.push(text::distinguished_name(part));
        }
        self.common.extend(host);
    }
}

impl<'a> Places<'a> {
    fn read(attributes: &[(&'a [u8], &'a [u8])]) -> Option<Self> {
        let (mut places, mut standard, mut microsoft) = (Self::default(), None, None);
        for &(id, values) in attributes {
            let dotted = asn1::dotted(id).unwrap_or_default();
            match dotted.as_str() {
                EXTENSIONS => once(&mut standard, places.alt_names(values)?)?,
                MICROSOFT_EXTENSIONS => once(&mut microsoft, places.alt_names(values)?)?,
                NAME_VALUE_PAIR if !Reader::new(values).any(is_san_pair) => {}
                NAME_VALUE_PAIR | NESTED_ATTRIBUTES => places.unusual = Some(dotted),
                other if ALT_NAMES.contains(&other) => places.unusual = Some(dotted),
                other if DESCRIPTIONS.contains(&other) => {
                    let id = asn1::encode(asn1::OID, &[id]);
                    let pair = |value: Element<'_>| asn1::sequence(&[&id, value.encoded]);
                    // One more than can fit, which is enough to be refused.
                    let room = (MAX_NAMES_LEN + 1).saturating_sub(places.descriptions.len());
                    places.descriptions.extend(Reader::new(values).take(room).map(pair));
                }
                _ => {}
            }
        }
        let [standard, microsoft] = [standard, microsoft].map(Option::unwrap_or_default);
        Some(Self { standard, microsoft, ..places })
    }

    /// The GeneralNames in the values of an attribute for extensions.
    fn alt_names(&mut self, values: &'a [u8]) -> Option<&'a [u8]> {
        let mut found = None;
        for extension in extension::each(asn1::only(SEQUENCE, values)?) {
            let extension = extension?;
            if extension.id == oid::SUBJECT_ALT_NAME {
                let mut names = Reader::new(asn1::only(SEQUENCE, extension.value)?);
                once(&mut found, names.rest())?;
                names.by_ref().count();
                names.end()?;
            } else if let Some(id) = asn1::dotted(extension.id)
                && ALT_NAMES.contains(&id.as_str())
            {
                self.unusual = Some(id);
            }
        }
        Some(found.unwrap_or_default())
    }
}

/// A single label, such as `Alice` or `backup`, is a valid host name, but is often meant as a title.
fn is_qualified(name: &str) -> bool {
    name.contains(['.', ':'])
}

fn is_san_pair(pair: Element<'_>) -> bool {
    let name = Reader::new(pair.content).content(asn1::BMP_STRING).unwrap_or_default();
    let letters: Vec<_> = name.iter().copied().filter(|&byte| byte != 0).collect();
    letters.trim_ascii().eq_ignore_ascii_case(b"san")
}

fn only_common_name(subject: &[u8]) -> Result<String, String> {
    let common =
        text::common_name(subject).ok_or("it has neither a subjectAltName nor a common name")?;
    canonical_name(&common).map_err(|_| {
        let shown = shorten(printable(&common));
        format!("it has no subjectAltName, and its common name \"{shown}\" is no host's name")
    })
}

fn alt_name(name: Element<'_>) -> Result<String, String> {
    let text = String::from_utf8_lossy(name.content);
    let (canonical, kind) = match name.tag {
        name::DNS_NAME => {
            let canonical = canonical_name(&text).ok();
            (canonical.filter(|name| name.parse::<IpAddr>().is_err()), "the invalid DNS name")
        }
        name::IP_ADDRESS => (name::decode(name), "the invalid IP address"),
        0x81 => (None, "the e-mail address"),
        name::URI => (name::decode(name).filter(|uri| !uri.contains('*')), "the invalid URI"),
        _ => (None, "another kind of name,"),
    };
    canonical.ok_or_else(|| {
        let shown = shorten(printable(&text));
        format!(
            "it asks for {kind} \"{shown}\"; only DNS names, IP addresses and URIs are certified"
        )
    })
}
