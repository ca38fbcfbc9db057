//! The options of a client or a server, and their names.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt, path::PathBuf, str::FromStr, time::Duration};

use kemtls::{Identity, PublicKey, Requirement, TrustStore, pki::Crl};
use zeroize::Zeroizing;

use crate::{Cause, Error};

/// Where certificates, a key or CRLs come from, in PEM or DER.
#[derive(Clone)]
pub enum Source {
    /// A file.
    File(PathBuf),
    /// What such a file would hold.
    Bytes(Zeroizing<Vec<u8>>),
}

impl Source {
    /// A copy of these bytes.
    pub fn bytes(bytes: &[u8]) -> Self {
        Self::Bytes(bytes.to_vec().into())
    }
}

/// What a binding has read already, so that it can build again after the files have gone.
#[derive(Clone, Default)]
pub struct Loaded {
    /// These count as a client's `ca`, or a server's `client_ca`.
    pub roots: Vec<TrustStore>,
    /// These count as `cert` and `key`.
    pub identities: Vec<Identity>,
    /// These count as `crl`.
    pub crls: Vec<Crl>,
    /// This counts as `server_key`.
    pub server_key: Option<PublicKey>,
}

/// The options of a client or a server. The defaults are the library's.
#[derive(Clone, Default)]
pub struct Options {
    /// A client's roots. Without them it trusts the system's, unless a key is pinned.
    pub ca: Vec<Source>,
    /// Our chains.
    pub cert: Vec<Source>,
    /// The key of each chain, in the same order. With none, each chain's source holds its key.
    pub key: Vec<Source>,
    /// What opens encrypted keys.
    pub passphrase: Option<Zeroizing<Vec<u8>>>,
    /// Revocation lists for the peer's chain.
    pub crl: Vec<Source>,
    /// The public key that a client pins, or a certificate that holds it.
    pub server_key: Option<Source>,
    /// The folder in which a client keeps validated chains.
    pub cache: Option<PathBuf>,
    /// A client keeps validated chains in memory, even without a folder.
    pub cache_in_memory: bool,
    /// A server that is known to be post-quantum may choose something classical.
    pub allow_downgrade: bool,
    /// The roots under which a server demands a client's certificate.
    pub client_ca: Vec<Source>,
    /// A server with `client_ca` also serves clients that have no certificate.
    pub client_cert_optional: bool,
    /// What every handshake must meet.
    pub require: Vec<Requirement>,
    /// Application protocols, preferred first.
    pub alpn: Vec<Vec<u8>>,
    /// Key exchange groups, preferred first.
    pub groups: Vec<String>,
    /// Cipher suites, preferred first.
    pub cipher_suites: Vec<String>,
    /// Whether sessions are resumed. They are by default, except by a server with `client_ca`: a
    /// ticket holds no chain, and programs in other languages look for their client's.
    pub resumption: Option<bool>,
    /// The file to which traffic secrets are appended.
    pub key_log: Option<PathBuf>,
    /// The most bytes in one of the peer's handshake messages.
    pub max_message_size: Option<usize>,
    /// The most bytes in the peer's Certificate message.
    pub max_certificate_size: Option<usize>,
    /// The most certificates in a chain.
    pub max_chain: Option<usize>,
    /// The limit on a handshake, which the binding's I/O enforces.
    pub handshake_timeout: Option<Duration>,
    /// Roots, chains, CRLs and a pin beside those of the sources.
    pub loaded: Loaded,
}

type Setter = fn(&mut Options, &[u8]) -> Result<(), Error>;

/// A list gains an entry each time that it is set, and any other option takes its last value.
const SETTERS: &[(&str, Setter)] = &[
    ("ca", |it, value| add(&mut it.ca, file(value))),
    ("ca_pem", |it, value| add(&mut it.ca, Source::bytes(value))),
    ("cert", |it, value| add(&mut it.cert, file(value))),
    ("cert_pem", |it, value| add(&mut it.cert, Source::bytes(value))),
    ("key", |it, value| add(&mut it.key, file(value))),
    ("key_pem", |it, value| add(&mut it.key, Source::bytes(value))),
    ("passphrase", |it, value| put(&mut it.passphrase, value.to_vec().into())),
    ("crl", |it, value| add(&mut it.crl, file(value))),
    ("crl_pem", |it, value| add(&mut it.crl, Source::bytes(value))),
    ("server_key", |it, value| put(&mut it.server_key, file(value))),
    ("server_key_pem", |it, value| put(&mut it.server_key, Source::bytes(value))),
    ("cache", |it, value| put(&mut it.cache, path(value))),
    ("cache_in_memory", |it, value| flag(value).map(|on| it.cache_in_memory = on)),
    ("allow_downgrade", |it, value| flag(value).map(|on| it.allow_downgrade = on)),
    ("client_ca", |it, value| add(&mut it.client_ca, file(value))),
    ("client_ca_pem", |it, value| add(&mut it.client_ca, Source::bytes(value))),
    ("client_cert_optional", |it, value| flag(value).map(|on| it.client_cert_optional = on)),
    ("require", |it, value| list(value).try_for_each(|name| add(&mut it.require, name.parse()?))),
    ("alpn", |it, value| list(value).try_for_each(|name| add(&mut it.alpn, name.into()))),
    ("groups", |it, value| list(value).try_for_each(|name| add(&mut it.groups, name))),
    ("cipher_suites", |it, value| {
        list(value).try_for_each(|name| add(&mut it.cipher_suites, name))
    }),
    ("resumption", |it, value| put(&mut it.resumption, flag(value)?)),
    ("key_log", |it, value| put(&mut it.key_log, path(value))),
    ("max_message_size", |it, value| put(&mut it.max_message_size, count(value)?)),
    ("max_certificate_size", |it, value| put(&mut it.max_certificate_size, count(value)?)),
    ("max_chain", |it, value| put(&mut it.max_chain, count(value)?)),
    ("handshake_timeout_ms", |it, value| {
        put(&mut it.handshake_timeout, Duration::from_millis(count(value)? as u64))
    }),
];

impl Options {
    /// Sets an option by its name. A name that ends in `_pem` takes a file's content in place of its
    /// path, and a list of names is separated by commas.
    pub fn set(&mut self, name: &str, value: &[u8]) -> Result<(), Error> {
        let Some((name, set)) = SETTERS.iter().find(|(known, _)| *known == name) else {
            let known = Vec::from_iter(SETTERS.iter().map(|(known, _)| *known)).join(", ");
            // A caller who has left out one value may be giving a secret in place of a name.
            let problem = format!("an option is unknown; there are {known}");
            return Err(Error::new(Cause::InvalidArgument, problem));
        };
        let is_empty = || Err(Error::new(Cause::Config, "the value is empty"));
        if value.is_empty() { is_empty() } else { set(self, value) }
            .map_err(|it| it.in_option(name))
    }

    pub(crate) fn has(name: &str) -> bool {
        SETTERS.iter().any(|(known, _)| *known == name)
    }
}

fn add<T>(list: &mut Vec<T>, value: T) -> Result<(), Error> {
    list.push(value);
    Ok(())
}

fn put<T>(slot: &mut Option<T>, value: T) -> Result<(), Error> {
    *slot = Some(value);
    Ok(())
}

fn path(value: &[u8]) -> PathBuf {
    OsStr::from_bytes(value).into()
}

fn file(value: &[u8]) -> Source {
    Source::File(path(value))
}

fn list(value: &[u8]) -> impl Iterator<Item = String> {
    value.split(|byte| *byte == b',').map(|name| String::from_utf8_lossy(name).trim().into())
}

fn flag(value: &[u8]) -> Result<bool, Error> {
    parse(value, "true or false")
}

fn count(value: &[u8]) -> Result<usize, Error> {
    parse::<std::num::NonZeroUsize>(value, "a whole number above 0").map(Into::into)
}

fn parse<T: FromStr>(value: &[u8], expected: &str) -> Result<T, Error> {
    let text = String::from_utf8_lossy(value);
    text.trim()
        .parse()
        .map_err(|_| Error::new(Cause::Config, format!("{text:?} is not {expected}")))
}
