//! The files that a context has loaded, and the configuration that is built from its settings.
//!
//! What was loaded compares by content, so that loading a file again changes no setting.

use std::{
    io,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use kemtls::{
    ClientConfig, PublicKey, ServerConfig, TrustStore,
    pki::{Crl, LoadOptions},
};
use kemtls_bindings::{Error, Loaded, Options, Session};
use pyo3::prelude::*;

use crate::errors;

/// Trusted certificates.
#[pyclass(frozen, eq, module = "kemtls._native")]
pub(crate) struct Roots(TrustStore);

#[pymethods]
impl Roots {
    #[new]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        detached(py, || TrustStore::load(path)).map(Self)
    }

    #[staticmethod]
    fn from_bytes(py: Python<'_>, data: &[u8]) -> PyResult<Self> {
        detached(py, || TrustStore::from_bytes(data)).map(Self)
    }

    #[staticmethod]
    fn system(py: Python<'_>) -> PyResult<Self> {
        detached(py, TrustStore::system).map(Self)
    }
}

impl PartialEq for Roots {
    fn eq(&self, other: &Self) -> bool {
        self.0.certificates().eq(other.0.certificates()) && self.0.issuers() == other.0.issuers()
    }
}

/// A chain with its key.
#[pyclass(frozen, eq, module = "kemtls._native")]
pub(crate) struct Identity(kemtls::Identity);

#[pymethods]
impl Identity {
    /// `passphrase` is called only for a key that needs one.
    #[new]
    fn load(
        py: Python<'_>,
        chain: PathBuf,
        key: PathBuf,
        passphrase: Option<Py<PyAny>>,
        max_chain: Option<usize>,
    ) -> PyResult<Self> {
        let raised = OnceLock::new();
        let ask = passphrase.map(|passphrase| {
            let raised = &raised;
            move |_: Option<&Path>| {
                Python::attach(|py| Ok(passphrase.call0(py)?.extract::<&[u8]>(py)?.into())).map_err(
                    |exception: PyErr| {
                        raised.get_or_init(|| exception);
                        io::Error::from(io::ErrorKind::Other)
                    },
                )
            }
        });
        let loaded = detached(py, || {
            let options =
                max_chain.into_iter().fold(LoadOptions::default(), LoadOptions::max_chain);
            let options = ask.as_ref().map_or(options, |ask| options.ask_passphrase(ask));
            kemtls::Identity::load_with(chain, key, options)
        });
        drop(ask);
        raised.into_inner().map_or(loaded, Err).map(Self)
    }

    #[getter]
    fn algorithm(&self) -> &'static str {
        self.0.public_key().algorithm().info().name
    }
}

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        self.0.chain().certificates().eq(other.0.chain().certificates())
    }
}

/// Revocation lists.
#[pyclass(frozen, eq, module = "kemtls._native")]
pub(crate) struct Crls(Vec<Crl>);

#[pymethods]
impl Crls {
    #[new]
    fn load(py: Python<'_>, paths: Vec<PathBuf>) -> PyResult<Self> {
        let files = detached(py, || paths.iter().map(Crl::load).collect::<Result<Vec<_>, _>>())?;
        Ok(Self(files.concat()))
    }
}

impl PartialEq for Crls {
    fn eq(&self, other: &Self) -> bool {
        self.0.iter().map(Crl::der).eq(other.0.iter().map(Crl::der))
    }
}

/// A server's public key.
#[pyclass(frozen, module = "kemtls._native")]
pub(crate) struct Pin(PublicKey);

#[pymethods]
impl Pin {
    #[new]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        detached(py, || PublicKey::load(path)).map(Self)
    }
}

/// The attributes of `kemtls._settings.Settings`.
#[derive(FromPyObject)]
struct Settings {
    is_server: bool,
    roots_in_use: Vec<Py<Roots>>,
    identities: Vec<Py<Identity>>,
    crls: Option<Py<Crls>>,
    pin: Option<Py<Pin>>,
    cache: Option<PathBuf>,
    cache_in_memory: bool,
    allow_downgrade: bool,
    client_cert_optional: bool,
    require: Vec<String>,
    alpn: Vec<String>,
    groups: Vec<String>,
    cipher_suites: Vec<String>,
    resumes: bool,
    key_log: Option<PathBuf>,
    max_message_size: Option<usize>,
    max_certificate_size: Option<usize>,
    max_chain: Option<usize>,
}

impl Settings {
    fn options(&self) -> Result<Options, kemtls::Error> {
        Ok(Options {
            loaded: Loaded {
                roots: self.roots_in_use.iter().map(|it| it.get().0.clone()).collect(),
                identities: self.identities.iter().map(|it| it.get().0.clone()).collect(),
                crls: self.crls.iter().flat_map(|it| it.get().0.clone()).collect(),
                server_key: self.pin.as_ref().map(|it| it.get().0.clone()),
            },
            cache: self.cache.clone(),
            cache_in_memory: self.cache_in_memory,
            allow_downgrade: self.allow_downgrade,
            client_cert_optional: self.client_cert_optional,
            require: self.require.iter().map(|name| name.parse()).collect::<Result<_, _>>()?,
            alpn: self.alpn.iter().map(|name| name.as_bytes().into()).collect(),
            groups: self.groups.clone(),
            cipher_suites: self.cipher_suites.clone(),
            resumption: Some(self.resumes),
            key_log: self.key_log.clone(),
            max_message_size: self.max_message_size,
            max_certificate_size: self.max_certificate_size,
            max_chain: self.max_chain,
            ..Options::default()
        })
    }
}

/// A client's or a server's configuration.
#[pyclass(frozen, module = "kemtls._native")]
pub(crate) struct Config(Side);

enum Side {
    Client(ClientConfig),
    Server(ServerConfig),
}

#[pymethods]
impl Config {
    /// A client goes on refusing the downgrades that `earlier` would.
    #[new]
    fn build(py: Python<'_>, settings: Settings, earlier: Option<&Self>) -> PyResult<Self> {
        detached(py, || -> Result<Self, Error> {
            let options = settings.options()?;
            Ok(Self(match earlier {
                _ if settings.is_server => Side::Server(options.server()?),
                Some(Self(Side::Client(earlier))) => {
                    Side::Client(options.client_builder()?.successor_of(earlier).build()?)
                }
                _ => Side::Client(options.client()?),
            }))
        })
    }
}

impl Config {
    pub(crate) fn is_server(&self) -> bool {
        matches!(self.0, Side::Server(_))
    }

    pub(crate) fn session(&self, py: Python<'_>, server_name: Option<&str>) -> PyResult<Session> {
        match &self.0 {
            Side::Client(it) => {
                detached(py, || Session::client(it, server_name.unwrap_or_default()))
            }
            Side::Server(it) => Ok(Session::server(it)),
        }
    }
}

/// Runs `work` without the GIL.
fn detached<T: Send, E: Into<Error> + Send>(
    py: Python<'_>,
    work: impl FnOnce() -> Result<T, E> + Send,
) -> PyResult<T> {
    py.detach(work).map_err(|error| errors::exception(py, error))
}
