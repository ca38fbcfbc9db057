//! Orders (RFC 8555, section 7.4), and the certificates that they replace (RFC 9773, section 5).

use hyper::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    State,
    accounts::Account,
    authorizations::Authorization,
    bindings, certificates,
    problem::{Problem, with},
    rate::Counter,
    reply::Reply,
    request::{self, Call, Signed},
    store::Transaction,
};
use crate::{Error, names::Identifier, text, time};

/// How long an order lasts. So do its authorizations, which no other order shares.
const LIFETIME: i64 = 7 * time::DAY;
const PAGE: usize = 100;

pub(super) struct Order {
    pub(super) id: String,
    account: String,
    expires: i64,
    replaces: String,
    pub(super) serial: String,
    authorizations: Vec<Authorization>,
}

impl Order {
    pub(super) fn of(
        account: &Account,
        tx: &mut Transaction<'_>,
        id: &str,
    ) -> Result<Self, Problem> {
        let order = Self::load(tx, id)?.ok_or_else(|| Problem::not_found("order"))?;
        account.check_owns(&order.account)?;
        Ok(order)
    }

    pub(super) fn names(&self) -> Vec<&str> {
        self.authorizations.iter().map(|one| one.name.as_str()).collect()
    }

    /// The order's status. It is never `processing`, since issuing is one transaction.
    pub(super) fn status(&self, now: i64) -> &'static str {
        let mut statuses = self.authorizations.iter().map(|one| one.status(now));
        if !self.serial.is_empty() {
            "valid"
        } else if self.expires <= now
            || statuses.clone().any(|one| !matches!(one, "pending" | "valid"))
        {
            "invalid"
        } else if statuses.all(|one| one == "valid") {
            "ready"
        } else {
            "pending"
        }
    }

    pub(super) fn reply(&self, call: &Call) -> Reply {
        let authorizations =
            self.authorizations.iter().map(|one| call.url(&["authorization", &one.id]));
        let mut object = json!({
            "status": self.status(call.now),
            "expires": time::format(self.expires),
            "identifiers": self.names().into_iter().map(Identifier::new).collect::<Vec<_>>(),
            "authorizations": authorizations.collect::<Vec<_>>(),
            "finalize": call.url(&["order", &self.id, "finalize"]),
            "kemtlsPossession": call.url(&["order", &self.id, "possession"]),
        });
        object = with(object, "replaces", Some(self.replaces.as_str()).filter(|id| !id.is_empty()));
        object =
            with(object, "error", self.authorizations.iter().find_map(|one| one.error.clone()));
        let certificate =
            (!self.serial.is_empty()).then(|| call.url(&["certificate", &self.serial]));
        Reply::json(&with(object, "certificate", certificate))
            .header("location", call.url(&["order", &self.id]))
    }

    fn load(tx: &mut Transaction<'_>, id: &str) -> Result<Option<Self>, Error> {
        let sql = "SELECT account, expires, replaces, serial FROM acme_orders WHERE id = $1";
        let Some(mut row) = tx.one(sql, &[id.into()])? else { return Ok(None) };
        Ok(Some(Self {
            id: id.into(),
            account: row.text()?,
            expires: row.integer()?,
            replaces: row.text()?,
            serial: row.text()?,
            authorizations: Authorization::of_order(tx, id)?,
        }))
    }
}

pub(super) fn create(call: &Call, signed: Signed) -> Result<Reply, Problem> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct NewOrder {
        identifiers: Vec<Identifier>,
        not_before: Option<String>,
        not_after: Option<String>,
        replaces: Option<String>,
    }
    let (account, settings) = (&signed.account, &call.state.settings);
    let new: NewOrder = request::parse(&signed.payload)?;
    if [new.not_before, new.not_after].iter().flatten().any(|time| !time.is_empty()) {
        return Err(Problem::malformed(
            "this CA sets the validity itself: leave out `notBefore` and `notAfter`",
        ));
    }
    let names = permitted_names(&call.state, account, &new.identifiers)?;
    let replaces = new.replaces.unwrap_or_default();
    let id = text::new_id()?;
    let order = call.state.store.transaction(|tx| {
        account.lock(tx)?;
        Counter::failures(&settings.limits, &account.id).check(tx, call.now)?;
        Counter::orders(&settings.limits, &account.id).take(tx, call.now)?;
        if !replaces.is_empty() {
            check_predecessor(tx, account, &replaces, &names, call.now)?;
        }
        let row =
            [(&id).into(), (&account.id).into(), (call.now + LIFETIME).into(), (&replaces).into()];
        tx.query("INSERT INTO acme_orders VALUES ($1, $2, $3, $4, '', '')", &row)?;
        for (place, name) in (0..).zip(&names) {
            Authorization::create(tx, &id, place, name)?;
        }
        Order::of(account, tx, &id)
    })?;
    call.log(format_args!("account {} orders {}", account.id, names.join(", ")));
    Ok(order.reply(call).status(StatusCode::CREATED))
}

pub(super) fn show(call: &Call, signed: Signed, id: &str) -> Result<Reply, Problem> {
    signed.expect_empty()?;
    Ok(call.state.store.transaction(|tx| Order::of(&signed.account, tx, id))?.reply(call))
}

/// Lists an account's orders (RFC 8555, section 7.1.2.1).
pub(super) fn list(call: &Call, signed: Signed, account: &str) -> Result<Reply, Problem> {
    signed.account.check_owns(account)?;
    signed.expect_empty()?;
    let after =
        call.head.uri.query().and_then(|query| query.strip_prefix("after=")).unwrap_or_default();
    let sql = format!(
        "SELECT id FROM acme_orders o WHERE account = $1 AND id > $2 AND {} ORDER BY id LIMIT {PAGE}",
        is_live("$3")
    );
    let rows = call.state.store.query(&sql, &[account.into(), after.into(), call.now.into()])?;
    let ids = rows.into_iter().map(|mut row| row.text()).collect::<Result<Vec<_>, _>>()?;
    let urls: Vec<_> = ids.iter().map(|id| call.url(&["order", id])).collect();
    let next = ids
        .get(PAGE - 1)
        .map(|last| call.url(&["account", account, &format!("orders?after={last}")]));
    Ok(next
        .iter()
        .fold(Reply::json(&json!({"orders": urls})), |reply, next| reply.link(next, "next")))
}

/// The names in canonical form, each once, if the account may have them all.
pub(super) fn permitted_names(
    state: &State,
    account: &Account,
    identifiers: &[Identifier],
) -> Result<Vec<String>, Problem> {
    let settings = &state.settings;
    if settings.require_binding && account.binding.is_none() {
        return Err(bindings::required());
    }
    let (count, limit) = (identifiers.len(), settings.limits.max_names);
    if !(1..=limit).contains(&count) {
        return Err(Problem::malformed(format_args!(
            "the order has {count} names, and needs from 1 to {limit} (set by --max-names)"
        )));
    }
    let (mut names, mut problems) = (Vec::new(), Vec::new());
    for identifier in identifiers {
        match permitted_name(state, account, identifier) {
            Ok(name) if names.contains(&name) => {}
            Ok(name) => names.push(name),
            Err(problem) => problems.push((problem, identifier)),
        }
    }
    let parts = problems.iter().map(|(problem, identifier)| {
        with(problem.document(), "identifier", Some(json!(identifier)))
    });
    let parts: Value = parts.collect();
    match problems.into_iter().next() {
        Some((first, _)) => Err(first.member("subproblems", parts)),
        None => Ok(names),
    }
}

fn permitted_name(
    state: &State,
    account: &Account,
    identifier: &Identifier,
) -> Result<String, Problem> {
    let Identifier { kind, value } = identifier;
    if !matches!(kind.as_str(), "dns" | "ip") {
        return Err(Problem::new(
            "unsupportedIdentifier",
            "an identifier's type must be dns or ip",
        ));
    }
    let rejected = |detail: String| Problem::new("rejectedIdentifier", detail);
    let name = kemtls_pki::canonical_name(value).map_err(|error| rejected(error.to_string()))?;
    if !name.eq_ignore_ascii_case(value) || Identifier::new(&name).kind != *kind {
        let kind = Identifier::new(&name).kind;
        return Err(rejected(format!("{value:?} must be written as {name}, with the type {kind}")));
    }
    if !state.settings.allow.iter().chain(&account.allowed).any(|pattern| pattern.allows(&name)) {
        return Err(rejected(format!(
            "this CA does not issue for {name} to this account (set by --allow)"
        )));
    }
    state.ca.check_names(&[&name]).map_err(|error| rejected(error.to_string()))?;
    Ok(name)
}

fn check_predecessor(
    tx: &mut Transaction<'_>,
    account: &Account,
    id: &str,
    names: &[String],
    now: i64,
) -> Result<(), Problem> {
    let old = certificates::Stored::with_id(tx, id)?;
    let old =
        old.ok_or_else(|| Problem::malformed("`replaces` names no certificate of this CA"))?;
    account.check_owns(&old.account)?;
    if !old.summary.names.iter().any(|name| names.contains(name)) {
        return Err(Problem::malformed(
            "the order has no name of the certificate that it replaces",
        ));
    }
    let sql = format!("SELECT id FROM acme_orders o WHERE replaces = $1 AND {}", is_live("$2"));
    match tx.one(&sql, &[id.into(), now.into()])? {
        Some(_) => Err(Problem::new("alreadyReplaced", "another order replaces that certificate")
            .status(StatusCode::CONFLICT)),
        None => Ok(()),
    }
}

/// The SQL condition that the order `o` is not invalid.
fn is_live(now: &str) -> String {
    format!(
        "(o.serial <> '' OR o.expires > {now} AND NOT EXISTS (SELECT 1 FROM acme_authorizations a
            WHERE a.order_id = o.id AND a.status IN ('invalid', 'deactivated')))"
    )
}
