//! A chain of certificates as it is sent, and putting a file's certificates into that order.

use std::{collections::HashSet, fmt, ops::RangeInclusive, sync::Arc};

use kemtls_x509::{Loading, certificate::Certificate, input::Contents, loaders, pem};

use crate::{Error, ErrorKind, LoadOptions, Setting};

/// Certificates as a peer is sent them: the leaf, then its issuers. Nothing is validated.
#[derive(Clone, PartialEq, Eq)]
pub struct Chain(Arc<[Box<[u8]>]>);

impl Chain {
    loaders! {
        /// Reads a file's certificates and puts them in order. Duplicates are dropped, and so are
        /// roots above the leaf, which a peer must hold already.
        Self, crate::read_contents
    }

    /// Copies DER certificates as they are, unread.
    pub fn from_der(certificates: &[&[u8]]) -> Self {
        Self(certificates.iter().map(|&der| der.into()).collect())
    }

    /// Each certificate's DER, the leaf's first.
    pub fn certificates(&self) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        self.0.iter().map(|der| &**der)
    }

    /// One `CERTIFICATE` block for each.
    pub fn to_pem(&self) -> String {
        self.certificates().map(|der| pem::encode_public("CERTIFICATE", der)).collect()
    }

    /// The leaf's DER, which is empty if the chain is.
    pub fn leaf(&self) -> &[u8] {
        self.certificates().next().unwrap_or_default()
    }

    pub(crate) fn parse(&self) -> Result<Vec<Certificate<'_>>, Error> {
        Certificate::parse_all(self.certificates())
    }

    pub(crate) fn from_contents(
        contents: &Contents,
        options: LoadOptions<'_>,
    ) -> Result<Self, Error> {
        let all = distinct_certificates(contents)?;
        let mut issued: Vec<_> = all.iter().filter(|one| !one.looks_self_signed()).collect();
        // Checked first, because it bounds the searches below.
        if issued.len() > options.chain_limit() {
            let (length, limit) = (issued.len(), options.chain_limit());
            let error = Error::from(ErrorKind::ChainTooLong { length, limit });
            return Err(error.with_setting(Setting::MaxChain));
        }
        let mut last = find_leaf(&all, &issued)?;
        issued.retain(|other| other.der != last.der);
        let mut ordered = vec![last.der];
        while let Some(at) = issued.iter().position(|issuer| last.names_issuer(issuer)) {
            last = issued.remove(at);
            ordered.push(last.der);
        }
        // What is left may be cross-certificates, which lead some peers to their root.
        ordered.extend(issued.iter().map(|other| other.der));
        Ok(Self::from_der(&ordered))
    }
}

impl fmt::Debug for Chain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chain").field("certificates", &self.0.len()).finish()
    }
}

/// A file's certificates, of which there must be one at least.
pub(crate) fn distinct_certificates(contents: &Contents) -> Result<Vec<Certificate<'_>>, Error> {
    let mut seen = HashSet::new();
    let distinct = contents.certificates().filter(|der| seen.insert(*der));
    let all: Vec<_> = distinct.map(Certificate::parse).collect::<Result<_, _>>()?;
    if all.is_empty() { Err(contents.lacks("a certificate")) } else { Ok(all) }
}

/// When a chain that starts with its leaf is of use, in seconds.
///
/// Only a peer knows which roots it holds. Every peer needs the leaf and one certificate of its
/// issuer. Above those, a chain may end in cross-certificates for peers that lack the issuer's own
/// root, so certificates at its end do not shorten its life.
pub(crate) fn validity(chain: &[Certificate<'_>]) -> RangeInclusive<u64> {
    // From the leaf up. Any one certificate of a CA will do, so each CA has the span of them all.
    let mut spans = Vec::new();
    let mut level: Vec<_> = chain.iter().take(1).collect();
    let mut unused: Vec<_> = chain.iter().skip(1).collect();
    let dates = |one: &&Certificate<'_>| (one.not_before, one.not_after);
    while let Some(span) = level.iter().map(dates).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))) {
        spans.push(span);
        let is_next = |ca: &&Certificate<'_>| level.iter().any(|one| one.names_issuer(ca));
        (level, unused) = unused.into_iter().partition(is_next);
    }
    let shared = |a: (u64, u64), b: &(u64, u64)| (a.0.max(b.0), a.1.min(b.1));
    let needed = spans.iter().take(2).fold((0, u64::MAX), shared);
    while spans.last().is_some_and(|last| shared(needed, last) != needed) {
        spans.pop();
    }
    let (start, end) = spans.iter().fold(needed, shared);
    start..=end
}

/// The certificate that issued no other. Among several, one that is no CA comes before one that
/// is, and an issued one before a self-signed one; a tie is not ours to break.
fn find_leaf<'a, 'der>(
    all: &'a [Certificate<'der>],
    issued: &[&Certificate<'der>],
) -> Result<&'a Certificate<'der>, Error> {
    let rank = |one: &Certificate<'_>| {
        let is_issuer = issued.iter().any(|other| other.names_issuer(one));
        (one.is_ca(), is_issuer, one.looks_self_signed())
    };
    let best = all.iter().map(rank).min();
    let leaves: Vec<_> = all.iter().filter(|one| Some(rank(one)) == best).collect();
    match leaves.as_slice() {
        [leaf] => Ok(leaf),
        _ => {
            let found = format!("{} certificates that could each be the leaf", leaves.len());
            Err(ErrorKind::WrongContent { expected: "one chain", found }.into())
        }
    }
}
