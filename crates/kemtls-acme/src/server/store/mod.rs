//! Transactions on SQLite or PostgreSQL, in the SQL that both understand.
//!
//! Everything here blocks, and so runs off the I/O threads.

mod postgres;
mod schema;
mod sqlite;

use std::{
    path::Path,
    sync::{Condvar, Mutex, PoisonError},
};

use kemtls::TrustStore;
use kemtls_util::sync;

use crate::Error;

pub(super) struct Store {
    source: Source,
    pool: Mutex<Pool>,
    returned: Condvar,
}

enum Source {
    Sqlite(std::path::PathBuf),
    Postgres(Box<postgres::Source>),
}

struct Pool {
    idle: Vec<Box<dyn Connection>>,
    /// How many more may be in use.
    free: usize,
}

trait Connection: Send {
    fn begin(&mut self) -> Result<(), Error>;
    /// Runs statements that have no parameters.
    fn run(&mut self, sql: &str) -> Result<(), Error>;
    fn query(&mut self, sql: &str, parameters: &[Parameter<'_>]) -> Result<Vec<Row>, Error>;
}

impl Store {
    /// Opens the database at `url`, or the one in the CA's folder, and brings it up to date.
    pub(super) fn open(
        folder: &Path,
        url: Option<&str>,
        roots: Option<TrustStore>,
    ) -> Result<Self, Error> {
        let source = match url.map(|url| url.split_once(':').unwrap_or_default()) {
            None => Source::Sqlite(folder.join("acme.sqlite")),
            Some(("sqlite", path)) => Source::Sqlite(sqlite::path(path)?),
            Some(("postgres" | "postgresql", _)) => {
                Source::Postgres(Box::new(postgres::Source::new(url.unwrap_or_default(), roots)?))
            }
            Some(_) => {
                let forms = "postgres://USER@HOST/NAME or sqlite:FILE";
                return Err(Error::Settings(format!("the database's URL must be {forms}")));
            }
        };
        // SQLite has one writer at a time, and a queue is fairer than its retries.
        let is_sqlite = matches!(source, Source::Sqlite(_));
        let pool = Pool { idle: Vec::new(), free: if is_sqlite { 1 } else { 8 } };
        let store = Self { source, pool: Mutex::new(pool), returned: Condvar::new() };
        store.transaction(|tx| {
            if !is_sqlite {
                tx.0.run(postgres::LOCK_SCHEMA)?;
            }
            schema::migrate(tx, schema::MIGRATIONS)
        })?;
        if is_sqlite {
            // Only now, since this writes to the file, which might have been a newer one.
            store.lease().connect()?.run(sqlite::USE_LOG)?;
        }
        Ok(store)
    }

    /// When this returns `Ok`, the work is on disk. Transactions must not be nested.
    pub(super) fn transaction<T, E: From<Error>>(
        &self,
        work: impl FnOnce(&mut Transaction<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut lease = self.lease();
        // The database may have restarted since an idle connection was last used.
        let reused = lease.connection.take().and_then(|mut idle| idle.begin().ok().map(|()| idle));
        let mut connection = match reused {
            Some(connection) => connection,
            None => lease.connect().and_then(|mut new| new.begin().map(|()| new))?,
        };
        let outcome = work(&mut Transaction(&mut *connection));
        match connection.run(if outcome.is_ok() { "COMMIT" } else { "ROLLBACK" }) {
            Ok(()) => lease.connection = Some(connection),
            Err(error) if outcome.is_ok() => return Err(error.into()),
            Err(_) => {}
        }
        outcome
    }

    /// A transaction of one statement.
    pub(super) fn query(&self, sql: &str, parameters: &[Parameter<'_>]) -> Result<Vec<Row>, Error> {
        self.transaction(|tx| tx.query(sql, parameters))
    }

    /// The value that the first replica to ask has stored under `name`.
    pub(super) fn constant(&self, name: &str, proposed: &str) -> Result<String, Error> {
        self.transaction(|tx| {
            let insert = "INSERT INTO acme_constants VALUES ($1, $2) ON CONFLICT DO NOTHING";
            tx.query(insert, &[name.into(), proposed.into()])?;
            let row = tx.one("SELECT value FROM acme_constants WHERE name = $1", &[name.into()])?;
            row.unwrap_or_default().text()
        })
    }

    /// Moves what is in SQLite's write-ahead log into the database's own file.
    pub(super) fn checkpoint(&self) -> Result<(), Error> {
        match self.source {
            Source::Sqlite(_) => self.lease().connect()?.run(sqlite::CHECKPOINT),
            Source::Postgres(_) => Ok(()),
        }
    }

    fn lease(&self) -> Lease<'_> {
        let pool = sync::lock(&self.pool);
        let waited = self.returned.wait_while(pool, |pool| pool.free == 0);
        let mut pool = waited.unwrap_or_else(PoisonError::into_inner);
        pool.free -= 1;
        Lease { store: self, connection: pool.idle.pop() }
    }
}

/// One of the pool's connections, which may have yet to be opened. Dropping it gives it back.
struct Lease<'a> {
    store: &'a Store,
    connection: Option<Box<dyn Connection>>,
}

impl Lease<'_> {
    fn connect(&self) -> Result<Box<dyn Connection>, Error> {
        Ok(match &self.store.source {
            Source::Sqlite(path) => Box::new(sqlite::Sqlite::open(path)?),
            Source::Postgres(source) => Box::new(source.connect()?),
        })
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let mut pool = sync::lock(&self.store.pool);
        pool.idle.extend(self.connection.take());
        pool.free += 1;
        self.store.returned.notify_one();
    }
}

/// On PostgreSQL, others' commits show between statements. So a change of state is an UPDATE that
/// names the state before, or follows one that locks the account's row.
pub(super) struct Transaction<'a>(&'a mut dyn Connection);

impl Transaction<'_> {
    pub(super) fn query(
        &mut self,
        sql: &str,
        parameters: &[Parameter<'_>],
    ) -> Result<Vec<Row>, Error> {
        self.0.query(sql, parameters)
    }

    pub(super) fn one(
        &mut self,
        sql: &str,
        parameters: &[Parameter<'_>],
    ) -> Result<Option<Row>, Error> {
        Ok(self.query(sql, parameters)?.into_iter().next())
    }
}

#[derive(Clone, Copy)]
pub(super) enum Parameter<'a> {
    Integer(i64),
    Text(&'a str),
}

impl From<i64> for Parameter<'_> {
    fn from(integer: i64) -> Self {
        Self::Integer(integer)
    }
}

impl<'a, T: AsRef<str> + ?Sized> From<&'a T> for Parameter<'a> {
    fn from(text: &'a T) -> Self {
        Self::Text(text.as_ref())
    }
}

enum Cell {
    Integer(i64),
    Text(String),
}

/// A row of a result, whose columns are taken from left to right.
#[derive(Default)]
pub(super) struct Row(std::vec::IntoIter<Cell>);

impl Row {
    pub(super) fn integer(&mut self) -> Result<i64, Error> {
        match self.0.next() {
            Some(Cell::Integer(integer)) => Ok(integer),
            _ => Err(damaged("a number is missing")),
        }
    }

    pub(super) fn text(&mut self) -> Result<String, Error> {
        match self.0.next() {
            Some(Cell::Text(text)) => Ok(text),
            _ => Err(damaged("a text is missing")),
        }
    }

    pub(super) fn json<T: serde::de::DeserializeOwned>(&mut self) -> Result<T, Error> {
        serde_json::from_str(&self.text()?).map_err(damaged)
    }
}

pub(super) fn damaged(problem: impl std::fmt::Display) -> Error {
    Error::Database(format!("a row is damaged: {problem}"))
}
