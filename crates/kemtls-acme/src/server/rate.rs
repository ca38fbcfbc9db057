//! Rate limits (RFC 8555, section 6.6): counts over an hour that begins with the first event.

use std::net::IpAddr;

use kemtls::tokio::Admission;

use super::{Limits, problem::Problem, store::Transaction};
use crate::{Error, time};

/// One hourly count, which is a row of the database and so is shared by all replicas.
pub(super) struct Counter {
    name: String,
    limit: u32,
    what: &'static str,
    setting: &'static str,
}

impl Counter {
    pub(super) fn accounts(limits: &Limits, client: IpAddr) -> Self {
        Self {
            name: format!("accounts {}", stored_address(client)),
            limit: limits.max_accounts_per_hour,
            what: "new accounts from this address",
            setting: "accounts",
        }
    }

    pub(super) fn anonymous(limits: &Limits, client: IpAddr) -> Self {
        Self {
            name: format!("anonymous {}", stored_address(client)),
            limit: limits.max_anonymous_per_hour,
            what: "requests without an account from this address",
            setting: "anonymous",
        }
    }

    pub(super) fn orders(limits: &Limits, account: &str) -> Self {
        let name = format!("orders {account}");
        Self {
            name,
            limit: limits.max_orders_per_hour,
            what: "orders from this account",
            setting: "orders",
        }
    }

    pub(super) fn failures(limits: &Limits, account: &str) -> Self {
        let name = format!("failures {account}");
        Self {
            name,
            limit: limits.max_failures_per_hour,
            what: "failures of this account",
            setting: "failures",
        }
    }

    /// Counts an event, or refuses it. The count is undone with the transaction.
    pub(super) fn take(&self, tx: &mut Transaction<'_>, now: i64) -> Result<(), Problem> {
        let (used, expires) = self.add(tx, now)?;
        self.refuse_at_limit(used - 1, expires - now)
    }

    /// Counts an event that has happened, and gives the count with its expiry.
    pub(super) fn add(&self, tx: &mut Transaction<'_>, now: i64) -> Result<(i64, i64), Error> {
        let sql =
            "INSERT INTO acme_counters AS old VALUES ($1, 1, $3) ON CONFLICT (name) DO UPDATE SET
                used = CASE WHEN old.expires > $2 THEN old.used + 1 ELSE 1 END,
                expires = CASE WHEN old.expires > $2 THEN old.expires ELSE $3 END
            RETURNING used, expires";
        let mut row = tx
            .one(sql, &[(&self.name).into(), now.into(), (now + time::HOUR).into()])?
            .unwrap_or_default();
        Ok((row.integer()?, row.integer()?))
    }

    pub(super) fn check(&self, tx: &mut Transaction<'_>, now: i64) -> Result<(), Problem> {
        let sql = "SELECT used, expires FROM acme_counters WHERE name = $1 AND expires > $2";
        let Some(mut row) = tx.one(sql, &[(&self.name).into(), now.into()])? else { return Ok(()) };
        self.refuse_at_limit(row.integer()?, row.integer()? - now)
    }

    fn refuse_at_limit(&self, used: i64, wait: i64) -> Result<(), Problem> {
        let Self { limit, what, setting, .. } = self;
        if used < i64::from(*limit) {
            return Ok(());
        }
        let detail = format!(
            "there were {used} {what} within an hour, and the limit is {limit} (set by \
             --max-{setting}-per-hour); try again in {wait} s"
        );
        Err(Problem::rate_limited(detail, wait))
    }
}

/// How the name of a counter in the database spells an IPv4 address, or an IPv6 /64.
fn stored_address(client: IpAddr) -> String {
    match Admission::source(client) {
        IpAddr::V4(address) => address.to_string(),
        IpAddr::V6(network) => format!("{:x}", network.to_bits() >> 64),
    }
}

#[cfg(test)]
mod tests {
    use super::{super::store::Store, *};

    #[test]
    fn a_count_covers_a_64_and_starts_anew_after_an_hour() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path(), None, None).unwrap();
        let limits = Limits { max_accounts_per_hour: 2, ..Limits::default() };
        let take = |client: &str, now| {
            store
                .transaction(|tx| Counter::accounts(&limits, client.parse().unwrap()).take(tx, now))
                .is_ok()
        };
        assert!(take("fd00::1", 0) && take("fd00::2", 10) && !take("fd00::3", 3599));
        assert!(take("fd00:0:0:1::1", 3599));
        assert_eq!(stored_address("fd00:0:0:1::1".parse().unwrap()), "fd00000000000001");
        assert!(take("fd00::3", 3600) && take("fd00::3", 7199) && !take("fd00::3", 7199));
    }
}
