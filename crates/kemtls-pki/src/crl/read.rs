//! From a CRL's DER to its index. A list that could be misread as saying less than it does is
//! refused here.

use kemtls_der::{self as asn1, Reader, SEQUENCE, constructed, primitive};
use kemtls_util::time;
use kemtls_x509::{
    Loading,
    algorithm::Identifier,
    certificate::{Certificate, oid},
    date,
    extension::{self, Extension, once},
    foreign::{self, Unsupported},
    signed::Signed,
    spki::sha256,
    text,
};

use super::{Entry, Inner, Reason, Revocation, id};
use crate::{Error, ErrorKind, LoadOptions};

const DAMAGED: ErrorKind = ErrorKind::Malformed("revocation list");
const INDIRECT: &str = "is an indirect CRL, which speaks for other CAs";

/// Which of its CA's certificates a list is about (section 5.2.5).
#[derive(Default, PartialEq)]
pub(super) struct Scope {
    /// The GeneralNames of its distribution point.
    point: Option<Box<[u8]>>,
    pub(super) only_leaves: bool,
    pub(super) only_cas: bool,
}

struct Fields<'a> {
    algorithm: &'a [u8],
    issuer: &'a [u8],
    this_update: u64,
    next_update: Option<u64>,
    entries: &'a [u8],
    extensions: &'a [u8],
}

pub(super) fn parse(der: &[u8], options: LoadOptions<'_>) -> Result<Inner, Error> {
    let fields = Fields::read(der).ok_or(DAMAGED)?;
    let algorithm = Identifier::parse(fields.algorithm)?;
    if algorithm.scheme(options.algorithms()).is_none() {
        return Err(ErrorKind::UnsupportedAlgorithm(
            Unsupported::signature(&algorithm).to_string(),
        )
        .into());
    }
    let (mut authority_key_id, mut number, mut scope) = (None, None, None);
    let mut attached = Vec::new();
    for extension in extension::each(fields.extensions) {
        let extension = extension.ok_or(DAMAGED)?;
        let value = extension.value;
        match extension.id {
            oid::AUTHORITY_KEY_ID => authority_key_id = extension::authority_key_id(value),
            oid::CRL_NUMBER => number = asn1::only(asn1::INTEGER, value).filter(|n| n.len() <= 21),
            oid::ISSUING_DISTRIBUTION_POINT => {
                once(&mut scope, Scope::read(value)?).ok_or(DAMAGED)?;
            }
            oid::CRL_SIGNER_CHAIN => {
                let chain = Reader::new(asn1::only(SEQUENCE, value).ok_or(DAMAGED)?);
                attached = chain.take(options.chain_limit()).map(|ca| ca.encoded.into()).collect();
            }
            oid::DELTA_CRL_INDICATOR => {
                return Err(unsupported("is a delta CRL, which lists only changes"));
            }
            _ => ignore(&extension)?,
        }
    }

    let mut entries = Vec::new();
    let mut list = Reader::new(fields.entries);
    while let Some(entry) = list.content(SEQUENCE) {
        let (serial, time, reason) = read_entry(entry)?;
        entries.push(Entry { serial: id::serial_hash(serial), reason, time });
    }
    list.end().ok_or(DAMAGED)?;
    entries.sort_unstable_by_key(|entry| entry.serial);
    entries.shrink_to_fit();

    Ok(Inner {
        der: der.into(),
        file: options.file().map(Into::into),
        issuer: fields.issuer.into(),
        fingerprint: sha256(der),
        attached,
        authority_key_id: authority_key_id.map(Into::into),
        this_update: fields.this_update,
        next_update: fields.next_update,
        number: number.map(text::serial),
        scope: scope.unwrap_or_default(),
        entries,
        signers: Default::default(),
    })
}

/// The entries of a CRL that [`parse`] has accepted.
pub(super) fn revocations(der: &[u8]) -> impl Iterator<Item = Revocation> {
    let entries = Reader::new(Fields::read(der).map_or(&[], |fields| fields.entries));
    entries.flat_map(|entry| read_entry(entry.content)).map(|(serial, time, reason)| Revocation {
        serial: id::serial_text(serial),
        time: time::system_time(time),
        reason,
    })
}

impl<'a> Fields<'a> {
    fn read(der: &'a [u8]) -> Option<Self> {
        let signed = Signed::parse(der)?;
        let mut fields = Reader::new(signed.body.content);
        let (None | Some([1])) = fields.content(asn1::INTEGER) else { return None };
        (fields.content(SEQUENCE)? == signed.algorithm).then_some(())?;
        let issuer = fields.content(SEQUENCE)?;
        let this_update = date::decode(fields.next()?)?;
        let next = fields.element(asn1::UTC_TIME);
        let next_update = match next.or_else(|| fields.element(asn1::GENERALIZED_TIME)) {
            Some(next) => Some(date::decode(next)?),
            None => None,
        };
        let entries = fields.content(SEQUENCE).unwrap_or_default();
        let extensions = match fields.content(constructed(0)) {
            Some(list) => asn1::only(SEQUENCE, list)?,
            None => &[],
        };
        fields.end()?;
        let algorithm = signed.algorithm;
        Some(Self { algorithm, issuer, this_update, next_update, entries, extensions })
    }
}

fn read_entry(entry: &[u8]) -> Result<(&[u8], u64, Reason), Error> {
    let mut fields = Reader::new(entry);
    let serial = fields.content(asn1::INTEGER).ok_or(DAMAGED)?;
    let time = fields.next().and_then(date::decode).ok_or(DAMAGED)?;
    let extensions = fields.content(SEQUENCE).unwrap_or_default();
    fields.end().ok_or(DAMAGED)?;
    let mut reason = Reason::Unspecified;
    for extension in extension::each(extensions) {
        let extension = extension.ok_or(DAMAGED)?;
        match (extension.id, extension.value) {
            (oid::REASON_CODE, &[asn1::ENUMERATED, 1, code]) => {
                reason = Reason::from_code(code).unwrap_or_default();
            }
            (oid::CERTIFICATE_ISSUER, _) => return Err(unsupported(INDIRECT)),
            _ => ignore(&extension)?,
        }
    }
    Ok((serial, time, reason))
}

impl Scope {
    fn read(value: &[u8]) -> Result<Self, Error> {
        let mut fields = Reader::new(asn1::only(SEQUENCE, value).ok_or(DAMAGED)?);
        let point = fields.content(constructed(0)).map(|name| {
            asn1::only(constructed(0), name)
                .ok_or_else(|| unsupported("names its distribution point relative to its CA"))
        });
        let point = point.transpose()?.map(Into::into);
        let [only_leaves, only_cas, some_reasons, indirect, only_attributes] = [1, 2, 3, 4, 5]
            .map(|number| fields.content(primitive(number)).is_some_and(|flag| flag != [0]));
        fields.end().ok_or(DAMAGED)?;
        match (some_reasons, indirect, only_attributes) {
            (_, true, _) => Err(unsupported(INDIRECT)),
            (true, ..) => Err(unsupported("covers only some reasons for revocation")),
            (.., true) => Err(unsupported("covers only attribute certificates")),
            _ => Ok(Self { point, only_leaves, only_cas }),
        }
    }

    pub(super) fn is_whole(&self) -> bool {
        self.point.is_none() && !self.only_leaves && !self.only_cas
    }

    /// Section 6.3.3 (b)(2).
    pub(super) fn covers(&self, certificate: &Certificate<'_>) -> bool {
        let is_other_kind = if certificate.is_ca() { self.only_leaves } else { self.only_cas };
        let points_here = |ours: &[u8]| {
            Reader::new(certificate.extensions.crl_points.unwrap_or_default())
                // A point with more than its name is for some reasons, or for an indirect CRL.
                .filter_map(|point| asn1::only(constructed(0), point.content))
                .filter_map(|name| asn1::only(constructed(0), name))
                .flat_map(Reader::new)
                .any(|theirs| Reader::new(ours).any(|name| name.encoded == theirs.encoded))
        };
        !is_other_kind && self.point.as_deref().is_none_or(points_here)
    }
}

fn ignore(extension: &Extension<'_>) -> Result<(), Error> {
    if !extension.is_critical {
        return Ok(());
    }
    Err(unsupported(&format!("has the critical extension {}", foreign::extension(extension.id))))
}

fn unsupported(what: &str) -> Error {
    ErrorKind::UnsupportedCrl(what.into()).into()
}
