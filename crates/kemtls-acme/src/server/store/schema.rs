//! The tables, as the steps that make them.

use super::Transaction;
use crate::Error;

/// A step that has been released never changes: add another. Times are seconds since 1970, and
/// no column is ever NULL.
pub(super) const MIGRATIONS: &[&str] = &[include_str!("migrations/2.sql")];

/// The version that the first step makes. No release has written an earlier one.
const FIRST_VERSION: i64 = 2;

/// All steps are in the caller's transaction, so a database is never left between two.
pub(super) fn migrate(tx: &mut Transaction<'_>, steps: &[&str]) -> Result<(), Error> {
    tx.0.run("CREATE TABLE IF NOT EXISTS acme_migrations (version BIGINT PRIMARY KEY)")?;
    let latest = tx.one("SELECT version FROM acme_migrations ORDER BY version DESC", &[])?;
    let found = latest.map_or(Ok(0), |mut row| row.integer())?;
    let known = FIRST_VERSION + steps.len() as i64 - 1;
    if found > known {
        return Err(Error::Newer { what: "the database".into(), found, known });
    } else if (1..FIRST_VERSION).contains(&found) {
        return Err(Error::Database(format!("it has format {found}, which no release wrote")));
    }
    for (version, step) in (FIRST_VERSION..).zip(steps).filter(|&(version, _)| version > found) {
        tx.0.run(step)?;
        tx.query("INSERT INTO acme_migrations VALUES ($1)", &[version.into()])?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::{super::Store, *};

    #[test]
    fn a_later_step_keeps_the_rows_and_a_failed_one_changes_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path(), None, None).unwrap();
        store.constant("kept", "yes").unwrap();
        let upgrade =
            |more: &[&str]| store.transaction(|tx| migrate(tx, &[MIGRATIONS, more].concat()));
        let step = "ALTER TABLE acme_constants ADD COLUMN note TEXT NOT NULL DEFAULT 'new'";

        assert!(matches!(upgrade(&[step, "NONSENSE"]), Err(Error::Sqlite { .. })));
        assert!(store.query("SELECT note FROM acme_constants", &[]).is_err());

        upgrade(&[step]).unwrap();
        upgrade(&[step]).unwrap();
        let mut row = store.query("SELECT value, note FROM acme_constants", &[]).unwrap().remove(0);
        assert_eq!([row.text().unwrap(), row.text().unwrap()], ["yes", "new"]);
        assert!(matches!(upgrade(&[]), Err(Error::Newer { .. })));

        store.query("DELETE FROM acme_migrations", &[]).unwrap();
        store.query("INSERT INTO acme_migrations VALUES (1)", &[]).unwrap();
        assert!(matches!(upgrade(&[]), Err(Error::Database(_))));
    }
}
