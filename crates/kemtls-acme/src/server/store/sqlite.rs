use std::{
    fs::File,
    path::{Path, PathBuf},
    time::Duration,
};

use rusqlite::types::{ToSqlOutput, ValueRef};

use super::{Cell, Connection, Parameter, Row};
use crate::Error;

/// With a write-ahead log, a commit waits for the disk once.
pub(super) const USE_LOG: &str = "PRAGMA journal_mode = WAL";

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
        let opened = rusqlite::Connection::open(path).and_then(|connection| {
            connection.busy_timeout(Duration::from_secs(30))?;
            connection.execute_batch(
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
        self.connection.execute_batch(sql).map_err(failed(&self.path))
    }

    fn query(&mut self, sql: &str, parameters: &[Parameter<'_>]) -> Result<Vec<Row>, Error> {
        self.rows(sql, parameters).map_err(failed(&self.path))
    }
}

fn failed(path: &Path) -> impl FnOnce(rusqlite::Error) -> Error {
    move |error| Error::Database(format!("{}: {error}", path.display()))
}
