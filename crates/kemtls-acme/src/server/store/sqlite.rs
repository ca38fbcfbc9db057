//! The store's connection to SQLite, which is one file that the replicas on a machine can share.

use std::{
    fs::File,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use rusqlite::{
    ErrorCode,
    types::{ToSqlOutput, ValueRef},
};

use super::{Cell, Connection, Parameter, Row};
use crate::Error;

/// With a write-ahead log, a commit waits for the disk once.
pub(super) const USE_LOG: &str = "PRAGMA journal_mode = WAL";
pub(super) const CHECKPOINT: &str = "PRAGMA wal_checkpoint(TRUNCATE)";

/// How long another replica may hold the file.
const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Sqlite {
    connection: rusqlite::Connection,
    path: PathBuf,
}

/// The file that follows `sqlite:` in a URL.
pub(super) fn path(rest: &str) -> Result<PathBuf, Error> {
    let path = rest.strip_prefix("//").unwrap_or(rest);
    if path.is_empty() || path.contains('?') || path == ":memory:" {
        return Err(Error::Settings("`sqlite:` takes a file's name, and no options".into()));
    }
    Ok(path.into())
}

impl Sqlite {
    pub(super) fn open(path: &Path) -> Result<Self, Error> {
        // It holds keys. Only a new file is touched: closing one drops this process's locks on it.
        if !path.exists() {
            let mut options = File::options();
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
            options.append(true).create(true).open(path).map_err(Error::file("create", path))?;
        }
        // SQLite takes a name that begins with `file:` for a URL.
        let opened = rusqlite::Connection::open(Path::new(".").join(path)).and_then(|connection| {
            connection.busy_timeout(BUSY_TIMEOUT)?;
            execute(
                &connection,
                "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON",
            )?;
            Ok(connection)
        });
        Ok(Self { connection: opened.map_err(failed(path))?, path: path.into() })
    }

    fn rows(&self, sql: &str, parameters: &[Parameter<'_>]) -> rusqlite::Result<Vec<Row>> {
        let mut statement = self.connection.prepare(&sql.replace('$', "?"))?;
        let columns = statement.column_count();
        let parameters = parameters.iter().map(|parameter| match *parameter {
            Parameter::Integer(integer) => ToSqlOutput::from(integer),
            Parameter::Text(text) => ToSqlOutput::from(text),
        });
        let rows = statement.query_map(rusqlite::params_from_iter(parameters), |row| {
            let cells = (0..columns).map(|column| match row.get_ref(column)? {
                ValueRef::Integer(integer) => Ok(Cell::Integer(integer)),
                _ => row.get(column).map(Cell::Text),
            });
            Ok(Row(cells.collect::<rusqlite::Result<Vec<_>>>()?.into_iter()))
        })?;
        rows.collect()
    }
}

impl Connection for Sqlite {
    fn begin(&mut self) -> Result<(), Error> {
        self.run("BEGIN IMMEDIATE")
    }

    fn run(&mut self, sql: &str) -> Result<(), Error> {
        execute(&self.connection, sql).map_err(failed(&self.path))
    }

    fn query(&mut self, sql: &str, parameters: &[Parameter<'_>]) -> Result<Vec<Row>, Error> {
        self.rows(sql, parameters).map_err(failed(&self.path))
    }
}

/// SQLite waits for a lock only where that cannot deadlock. A statement that reads before it
/// writes, as a change of the journal does, fails at once and has to be started again.
fn execute(connection: &rusqlite::Connection, sql: &str) -> rusqlite::Result<()> {
    let start = Instant::now();
    loop {
        match connection.execute_batch(sql) {
            // Inside a transaction, a batch may have been half done.
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && connection.is_autocommit()
                    && start.elapsed() < BUSY_TIMEOUT =>
            {
                thread::sleep(Duration::from_millis(5));
            }
            outcome => return outcome,
        }
    }
}

fn failed(path: &Path) -> impl FnOnce(rusqlite::Error) -> Error {
    move |cause| Error::Sqlite { path: path.into(), cause }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::{super::Store, *};

    #[test]
    fn the_log_is_turned_on_once_another_replica_has_committed() {
        let folder = tempfile::tempdir().unwrap();
        let open = || Sqlite::open(&folder.path().join("acme.sqlite")).unwrap();
        let (mut writer, mut other) = (open(), open());
        writer.run("CREATE TABLE t (x)").unwrap();
        writer.begin().unwrap();
        let refused = other.connection.execute_batch(USE_LOG).unwrap_err();
        assert_eq!(refused.sqlite_error_code(), Some(ErrorCode::DatabaseBusy));

        thread::scope(|scope| {
            let turning = scope.spawn(move || other.run(USE_LOG));
            thread::sleep(Duration::from_millis(100));
            writer.run("COMMIT").unwrap();
            turning.join().unwrap().unwrap();
        });
        assert!(std::fs::read(folder.path().join("acme.sqlite")).unwrap()[18..20] == [2, 2]);
    }

    #[test]
    fn replicas_that_start_at_one_moment_all_open_a_new_database() {
        for _ in 0..20 {
            let (folder, barrier) = (tempfile::tempdir().unwrap(), Barrier::new(4));
            thread::scope(|scope| {
                for _ in 0..4 {
                    scope.spawn(|| {
                        barrier.wait();
                        Store::open(folder.path(), None, None).unwrap();
                    });
                }
            });
        }
    }
}
