//! An ACME CA (RFC 8555 and RFC 9773) over a CA's folder.
//!
//! A replica holds nothing that matters in memory: every step is one transaction, and is
//! committed before it is answered.

mod accounts;
mod allow;
mod authorizations;
mod bindings;
mod blocked_keys;
mod body_memory;
mod certificates;
mod compromise;
mod copies;
mod finalize;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod https;
mod listener;
mod maintenance;
mod monitor;
mod nonce;
mod orders;
mod problem;
mod rate;
mod reply;
mod request;
mod revocations;
mod rotation;
mod routes;
mod settings;
mod store;
mod validation;

use std::{
    collections::HashSet,
    convert::Infallible,
    fmt,
    net::SocketAddr,
    sync::{Arc, Mutex},
};

use kemtls::tokio::Acceptor;
use kemtls_ca::Ca;
use tokio::{net::TcpListener, sync::Semaphore};

pub use self::{
    allow::{NamePattern, Network},
    bindings::{bind, unbind},
    https::Hostname,
    monitor::{Counts, Health, Monitor},
    settings::{Limits, Settings, Storage},
};
use self::{
    compromise::Searches, copies::Copies, https::Https, monitor::Observations, nonce::Nonces,
    revocations::Revocations, store::Store, validation::Validator,
};
use crate::{Error, text};

/// Requests that hold a thread, and validations that hold sockets. Others wait their turn.
const MAX_HANDLERS: usize = 32;
const MAX_VALIDATIONS: usize = 128;

/// One replica of the CA.
pub struct Server {
    acceptor: Acceptor,
    state: Arc<State>,
}

/// What all of a replica's connections and tasks share.
struct State {
    settings: Settings,
    ca: Ca,
    store: Store,
    nonces: Nonces,
    validator: Validator,
    https: Https,
    handlers: Arc<Semaphore>,
    proofs: Arc<Semaphore>,
    crl_readers: Arc<Semaphore>,
    validations: Semaphore,
    /// The authorizations whose validation runs here, or waits to.
    validating: Mutex<HashSet<String>>,
    /// A permit for each byte of a request body that may be in memory.
    memory: Arc<Semaphore>,
    revocations: Revocations,
    searches: Searches,
    copies: Copies,
    observations: Observations,
    log: Box<dyn Fn(&str) + Send + Sync>,
}

impl Server {
    /// Opens the CA and its database. `log` gets a line for each event, safe to print.
    pub async fn new(
        listener: TcpListener,
        settings: Settings,
        log: impl Fn(&str) + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let address = listener.local_addr().map_err(Error::io("listen"))?;
        let state = Arc::new(blocking(move || State::new(settings, address, Box::new(log))).await?);
        Ok(Self { acceptor: listener::acceptor(listener, &state), state })
    }

    /// The directory's URL, under the first of the server's names.
    pub fn directory(&self) -> String {
        format!("{}/directory", self.state.https.origin())
    }

    /// A view of its health and its counters.
    pub fn monitor(&self) -> Monitor {
        Monitor(self.state.clone())
    }

    /// Serves until the future is dropped. Connections that are open then run on to their end.
    pub async fn run(&mut self) -> Infallible {
        tokio::select! {
            never = listener::accept(&mut self.acceptor, &self.state) => never,
            never = maintenance::run(&self.state) => never,
            never = monitor::probe_database(&self.state) => never,
        }
    }

    /// Takes no more connections, and leaves an SQLite database whole in its one file.
    pub async fn stop(self) -> Result<(), Error> {
        drop(self.acceptor);
        blocking(move || self.state.store.checkpoint()).await
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("settings", &self.state.settings).finish_non_exhaustive()
    }
}

impl State {
    fn new(
        settings: Settings,
        address: SocketAddr,
        log: Box<dyn Fn(&str) + Send + Sync>,
    ) -> Result<Self, Error> {
        let (ca, store) = open(&settings.storage)?;
        ca.check_terms(&settings.terms)?;
        let limits = &settings.limits;
        Ok(Self {
            nonces: Nonces::new(&store)?,
            validator: Validator::new(&settings),
            https: Https::new(&settings, &ca, address)?,
            handlers: semaphore(MAX_HANDLERS),
            proofs: semaphore(limits.max_proofs),
            crl_readers: semaphore(1),
            validations: Semaphore::new(MAX_VALIDATIONS),
            validating: Mutex::default(),
            memory: body_memory::total(limits),
            revocations: Revocations::default(),
            searches: Searches::default(),
            copies: Copies::default(),
            observations: Observations::default(),
            settings,
            ca,
            store,
            log,
        })
    }

    fn log(&self, line: impl fmt::Display) {
        (self.log)(&text::printable(&line.to_string()));
    }
}

fn semaphore(permits: usize) -> Arc<Semaphore> {
    Arc::new(Semaphore::new(permits.clamp(1, Semaphore::MAX_PERMITS)))
}

fn open(storage: &Storage) -> Result<(Ca, Store), Error> {
    let ca = Ca::open_with(&storage.folder, storage.load)?;
    let store =
        Store::open(&storage.folder, storage.database.as_deref(), storage.database_roots.clone())?;
    // The database keeps the issuer under which it was made, which may be a former one.
    let first = store.constant("issuer", &text::hash(ca.issuer().leaf()))?;
    if !ca.issuers()?.iter().any(|issuer| text::hash(issuer.chain.leaf()) == first) {
        return Err(Error::Database(format!(
            "it belongs to another CA than the one in {}\n  replicas need copies of one CA, and a \
             new CA needs a new database: move acme.sqlite* away, or name another",
            storage.folder.display()
        )));
    }
    Ok((ca, store))
}

/// Runs work off the I/O threads. It runs to its end even if the future is dropped.
async fn blocking<T: Send + 'static, E: From<Error> + Send + 'static>(
    work: impl FnOnce() -> Result<T, E> + Send + 'static,
) -> Result<T, E> {
    let joined = tokio::task::spawn_blocking(work).await;
    joined.map_err(|cause| Error::io("finish a task")(cause.into()))?
}
