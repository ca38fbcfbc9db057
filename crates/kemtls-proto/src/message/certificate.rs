//! Certificate and CertificateRequest (RFC 8446, sections 4.4.2 and 4.3.2).

use alloc::vec::Vec;

use super::{Extensions, KnownIssuers, Message, encode, extension, items, kind};
use crate::{
    Context, Error, Limit, Misbehaviour, Settings,
    codec::{Codes, Reader, Writer},
};

/// The answer to a CertificateRequest of a client that has no fitting certificate.
pub(crate) const EMPTY_CERTIFICATE: &[u8] = &[kind::CERTIFICATE, 0, 0, 4, 0, 0, 0, 0];

/// Encodes DER certificates, leaf first, as a Certificate message with its header.
pub fn certificate_message<'a>(
    chain: impl IntoIterator<Item = &'a [u8]>,
) -> Result<Vec<u8>, Error> {
    encode(kind::CERTIFICATE, 0, |w| {
        w.bytes_field(1, &[]);
        w.field(3, |w| {
            for certificate in chain {
                w.bytes_field(3, certificate);
                w.bytes_field(2, &[]);
            }
        });
    })
}

/// The Certificate message that holds only a hash: of a server's cached message (RFC 7924, section
/// 4.1), or of a client's kept leaf.
pub(crate) fn hash_certificate(hash: &[u8; 32]) -> [u8; 37] {
    let mut message = [0; 37];
    let (header, body) = message.split_at_mut(5);
    header.copy_from_slice(&[kind::CERTIFICATE, 0, 0, 33, 32]);
    body.copy_from_slice(hash);
    message
}

/// The certificates of a Certificate message, of which there may be none (RFC 8446, 4.4.2).
pub(crate) fn parse_certificate<'a>(
    message: Message<'a>,
    settings: &Settings,
) -> Result<Vec<&'a [u8]>, Error> {
    let mut body = message.expect(kind::CERTIFICATE)?;
    let context = body.field(1)?;
    let mut list = body.field(3)?;
    body.end()?;
    if !context.is_empty() {
        return Err(Misbehaviour::CertificateWithContext.into());
    }
    let (mut chain, mut size, max) = (Vec::new(), 0, settings.max_chain);
    while !list.is_empty() {
        let certificate = list.filled_field(3)?.rest();
        Extensions::read(&mut list)?.allow_only(&[])?;
        size += 1;
        if size <= max {
            chain.push(certificate);
        }
    }
    if size > max {
        return Err(Error::TooLarge { limit: Limit::ChainLength, size, max });
    }
    Ok(chain)
}

/// How many certificates a Certificate message holds, up to any fault in it.
pub(crate) fn count_certificates(message: Message<'_>) -> usize {
    let list =
        message.expect(kind::CERTIFICATE).and_then(|mut body| body.field(1).and(body.field(3)));
    list.map_or(0, |mut list| core::iter::from_fn(|| list.field(3).and(list.field(2)).ok()).count())
}

/// What a ClientHello or CertificateRequest accepts (RFC 8446, section 4.2.3).
#[derive(Clone, Copy)]
pub(crate) struct OfferedSchemes<'a> {
    /// For the leaf's key.
    pub(crate) keys: Codes<'a>,
    /// For the signatures on the chain.
    pub(crate) certificates: Codes<'a>,
}

impl<'a> OfferedSchemes<'a> {
    pub(crate) fn read(extensions: Extensions<'a>) -> Result<Self, Error> {
        let keys = extensions.get(extension::SIGNATURE_ALGORITHMS);
        let keys = keys.ok_or(Misbehaviour::MissingSignatureAlgorithms)?;
        let certificates = extensions.get(extension::SIGNATURE_ALGORITHMS_CERT).unwrap_or(keys);
        Ok(Self {
            keys: keys.only_field(2)?.codes()?,
            certificates: certificates.only_field(2)?.codes()?,
        })
    }

    pub(crate) fn write(w: &mut Writer, keys: impl Iterator<Item = u16>, settings: &Settings) {
        w.extension(extension::SIGNATURE_ALGORITHMS, |w| w.codes_field(2, keys));
        if !settings.certificate_schemes.is_empty() {
            w.extension(extension::SIGNATURE_ALGORITHMS_CERT, |w| {
                w.codes_field(2, settings.certificate_schemes.iter().copied());
            });
        }
    }
}

/// RFC 8446, section 4.3.2.
pub(crate) struct CertificateRequest<'a> {
    pub(crate) schemes: OfferedSchemes<'a>,
    pub(crate) known_issuers: KnownIssuers<'a>,
    extensions: Extensions<'a>,
}

impl<'a> CertificateRequest<'a> {
    pub(crate) fn parse(message: Message<'a>) -> Result<Self, Error> {
        let mut body = message.expect(kind::CERTIFICATE_REQUEST)?;
        let context = body.field(1)?;
        let extensions = Extensions::read_last(body)?;
        if !context.is_empty() {
            return Err(Misbehaviour::CertificateRequestWithContext.into());
        }
        extensions.refuse_misplaced(&[
            extension::SIGNATURE_ALGORITHMS,
            extension::SIGNATURE_ALGORITHMS_CERT,
            extension::CERTIFICATE_AUTHORITIES,
            extension::KNOWN_ISSUERS,
        ])?;
        let schemes = OfferedSchemes::read(extensions)?;
        Ok(Self { schemes, known_issuers: KnownIssuers::read(extensions)?, extensions })
    }

    /// The DER names in `certificate_authorities` (RFC 8446, section 4.2.4).
    pub(crate) fn authorities(
        &self,
    ) -> Result<impl Iterator<Item = &'a [u8]> + Clone + use<'a>, Error> {
        let list = match self.extensions.get(extension::CERTIFICATE_AUTHORITIES) {
            Some(body) => body.only_field(2)?,
            None => Reader::new(&[], ""),
        };
        items(list, |list| Ok(list.filled_field(2)?.rest()))
    }

    pub(crate) fn encode(
        keys: impl Iterator<Item = u16>,
        authorities: &[Vec<u8>],
        context: &impl Context,
    ) -> Result<Vec<u8>, Error> {
        let mut keys = keys.peekable();
        if keys.peek().is_none() {
            return Err(Error::Misuse(
                "client certificates are asked for, but no algorithm of our own key's kind \
                 (KEM or signing) is accepted",
            ));
        }
        let size = 240 + authorities.iter().map(|name| 2 + name.len()).sum::<usize>();
        encode(kind::CERTIFICATE_REQUEST, size, |w| {
            w.bytes_field(1, &[]);
            w.field(2, |w| {
                OfferedSchemes::write(w, keys, context.settings());
                if !authorities.is_empty() {
                    w.extension(extension::CERTIFICATE_AUTHORITIES, |w| {
                        w.field(2, |w| authorities.iter().for_each(|name| w.bytes_field(2, name)));
                    });
                }
                KnownIssuers::write(w, context);
            });
        })
    }
}
