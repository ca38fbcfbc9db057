//! Authorizations and their challenges (RFC 8555, section 7.5).

use std::{
    collections::HashSet,
    sync::{Arc, MutexGuard, mpsc},
    time::Duration,
};

use kemtls_util::sync;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    State,
    accounts::Account,
    blocking,
    problem::{Problem, with},
    rate::Counter,
    reply::Reply,
    request::{self, Call, Signed},
    store::{Row, Transaction},
    validation::{DNS, HTTP, TLS},
};
use crate::{
    Error,
    names::{self, Identifier},
    text, time,
};

/// Most validations end within this, which spares the client a pause before it asks again.
const BRIEF_WAIT: Duration = Duration::from_millis(500);

const SELECT: &str =
    "SELECT a.id, o.account, o.expires, name, token, status, challenge, moment, error, thumbprint
    FROM acme_authorizations a JOIN acme_orders o ON o.id = a.order_id";

pub(super) struct Authorization {
    pub(super) id: String,
    account: String,
    expires: i64,
    pub(super) name: String,
    token: String,
    stored_status: String,
    challenge: String,
    moment: i64,
    pub(super) error: Option<Value>,
    thumbprint: String,
}

impl Authorization {
    pub(super) fn create(
        tx: &mut Transaction<'_>,
        order: &str,
        place: i64,
        name: &str,
    ) -> Result<(), Error> {
        let (id, token) = (text::new_id()?, text::encode(text::random::<32>()?));
        let sql = "INSERT INTO acme_authorizations VALUES ($1, $2, $3, $4, $5, 'pending', '', 0, 'null', '')";
        tx.query(sql, &[(&id).into(), order.into(), place.into(), name.into(), (&token).into()])
            .map(drop)
    }

    pub(super) fn of_order(tx: &mut Transaction<'_>, order: &str) -> Result<Vec<Self>, Error> {
        let rows =
            tx.query(&format!("{SELECT} WHERE o.id = $1 ORDER BY place"), &[order.into()])?;
        rows.into_iter().map(Self::read).collect()
    }

    pub(super) fn is_held(
        tx: &mut Transaction<'_>,
        account: &str,
        name: &str,
        now: i64,
    ) -> Result<bool, Error> {
        let sql = format!(
            "{SELECT} WHERE account = $1 AND name = $2 AND status = 'valid' AND expires > $3 LIMIT 1"
        );
        Ok(tx.one(&sql, &[account.into(), name.into(), now.into()])?.is_some())
    }

    pub(super) fn status(&self, now: i64) -> &str {
        match self.stored_status.as_str() {
            "pending" | "processing" | "valid" if self.expires <= now => "expired",
            "processing" => "pending",
            status => status,
        }
    }

    fn load(tx: &mut Transaction<'_>, id: &str) -> Result<Self, Problem> {
        let row = tx.one(&format!("{SELECT} WHERE a.id = $1"), &[id.into()])?;
        Ok(Self::read(row.ok_or_else(|| Problem::not_found("authorization"))?)?)
    }

    fn of(account: &Account, tx: &mut Transaction<'_>, id: &str) -> Result<Self, Problem> {
        let authorization = Self::load(tx, id)?;
        account.check_owns(&authorization.account)?;
        Ok(authorization)
    }

    fn read(mut row: Row) -> Result<Self, Error> {
        Ok(Self {
            id: row.text()?,
            account: row.text()?,
            expires: row.integer()?,
            name: row.text()?,
            token: row.text()?,
            stored_status: row.text()?,
            challenge: row.text()?,
            moment: row.integer()?,
            error: row.json()?,
            thumbprint: row.text()?,
        })
    }

    fn is_wildcard(&self) -> bool {
        self.name.starts_with("*.")
    }

    /// A web server does not speak for a whole domain, and an address has no TXT record.
    fn offered(&self) -> &'static [&'static str] {
        match &self.name {
            _ if self.is_wildcard() => &[DNS],
            name if names::is_address(name) => &[HTTP, TLS],
            _ => &[HTTP, DNS, TLS],
        }
    }

    /// Of the challenge that was answered. It stays valid when the authorization is deactivated.
    fn challenge_status(&self) -> &str {
        match self.stored_status.as_str() {
            _ if self.challenge.is_empty() => "pending",
            "deactivated" if self.moment == 0 => "invalid",
            "deactivated" => "valid",
            status => status,
        }
    }

    fn challenge_object(&self, call: &Call, kind: &str) -> Value {
        let status = if kind == self.challenge { self.challenge_status() } else { "pending" };
        let url = call.url(&["challenge", &self.id, kind]);
        let object = json!({"type": kind, "url": url, "status": status, "token": self.token});
        let object =
            with(object, "validated", (status == "valid").then(|| time::format(self.moment)));
        with(object, "error", self.error.clone().filter(|_| status == "invalid"))
    }

    fn reply(&self, object: &Value) -> Reply {
        match self.stored_status.as_str() {
            "processing" => Reply::json(object).header("retry-after", 1),
            _ => Reply::json(object),
        }
    }
}

/// Shows an authorization, or deactivates it.
pub(super) fn update(call: &Call, signed: Signed, id: &str) -> Result<Reply, Problem> {
    #[derive(Deserialize)]
    struct Update {
        status: String,
    }
    let deactivates = !signed.payload.is_empty();
    if deactivates && request::parse::<Update>(&signed.payload)?.status != "deactivated" {
        return Err(Problem::malformed("an authorization's status can only be set to deactivated"));
    }
    let shown = call.state.store.transaction(|tx| {
        if deactivates {
            signed.account.lock(tx)?;
            Authorization::of(&signed.account, tx, id)?;
            let sql = "UPDATE acme_authorizations
                SET status = 'deactivated', moment = CASE status WHEN 'valid' THEN moment ELSE 0 END
                WHERE id = $1 AND status IN ('pending', 'processing', 'valid')";
            tx.query(sql, &[id.into()])?;
        }
        Authorization::of(&signed.account, tx, id)
    })?;
    let is_decided = matches!(shown.challenge_status(), "valid" | "invalid");
    let kinds = shown.offered().iter().filter(|&&kind| !is_decided || kind == shown.challenge);
    let object = json!({
        "status": shown.status(call.now),
        "expires": time::format(shown.expires),
        "identifier": Identifier::new(names::without_wildcard(&shown.name)),
        "challenges": kinds.map(|kind| shown.challenge_object(call, kind)).collect::<Value>(),
    });
    Ok(shown.reply(&with(object, "wildcard", shown.is_wildcard().then_some(true))))
}

/// Shows a challenge, or starts its validation. An authorization gets one.
pub(super) fn respond(call: &Call, signed: Signed, id: &str, kind: &str) -> Result<Reply, Problem> {
    #[derive(Deserialize)]
    struct Response {}
    let (state, account) = (&call.state, &signed.account);
    let starts = state.store.transaction(|tx| {
        let authorization = Authorization::of(account, tx, id)?;
        if !authorization.offered().contains(&kind) {
            return Err(Problem::not_found("challenge"));
        } else if signed.payload.is_empty() {
            return Ok(false);
        }
        request::parse::<Response>(&signed.payload)?;
        if let status @ ("expired" | "deactivated") = authorization.status(call.now) {
            return Err(Problem::malformed(format_args!("the authorization is {status}")));
        }
        account.lock(tx)?;
        Counter::failures(&state.settings.limits, &account.id).check(tx, call.now)?;
        // A later change of the account's key must not fail it (RFC 8555, section 7.3.5).
        let sql = "UPDATE acme_authorizations
            SET status = 'processing', challenge = $2, moment = $3, thumbprint = $4
            WHERE id = $1 AND status = 'pending' RETURNING id";
        let (lease, thumbprint) = (lease(state, call.now), account.key.thumbprint());
        Ok(tx.one(sql, &[id.into(), kind.into(), lease.into(), (&thumbprint).into()])?.is_some())
    })?;
    if starts {
        let _ = start(state, id.into()).recv_timeout(BRIEF_WAIT);
    }
    let shown = state.store.transaction(|tx| Authorization::load(tx, id))?;
    Ok(shown
        .reply(&shown.challenge_object(call, kind))
        .link(&call.url(&["authorization", id]), "up"))
}

/// Takes over the validations whose lease ends by `due`: their replica has probably died. If it
/// has not, the first result stands.
pub(super) fn resume(state: &Arc<State>, due: i64) -> Result<(), Error> {
    let sql = "UPDATE acme_authorizations SET moment = $2 WHERE status = 'processing' AND moment <= $1 RETURNING id";
    for mut row in state.store.query(sql, &[due.into(), lease(state, time::now()).into()])? {
        start(state, row.text()?);
    }
    Ok(())
}

fn lease(state: &State, now: i64) -> i64 {
    now + state.settings.limits.validation_timeout.as_secs().min(time::DAY as u64) as i64 + 2
}

/// Starts a validation, unless it is running here. The channel closes when it has ended.
fn start(state: &Arc<State>, id: String) -> mpsc::Receiver<()> {
    let (state, (running, ended)) = (state.clone(), mpsc::channel());
    if !validating(&state).insert(id.clone()) {
        return ended;
    }
    tokio::spawn(async move {
        if let Err(problem) = validate(&state, id.clone()).await {
            state.log(format_args!(
                "warning: a validation will be tried again: {}",
                problem.for_log()
            ));
        }
        validating(&state).remove(&id);
        drop(running);
    });
    ended
}

fn validating(state: &State) -> MutexGuard<'_, HashSet<String>> {
    sync::lock(&state.validating)
}

async fn validate(state: &Arc<State>, id: String) -> Result<(), Problem> {
    let _turn = state.validations.acquire().await.map_err(Problem::internal)?;
    let reader = state.clone();
    let (authorization, account, allowance) = blocking(move || {
        reader.store.transaction(|tx| {
            let authorization = Authorization::load(tx, &id)?;
            let account = Account::with_id(tx, &authorization.account)?;
            let account = account.ok_or_else(|| Problem::not_found("account"))?;
            // The account may have queued any number before the first of them failed.
            let failures = Counter::failures(&reader.settings.limits, &account.id);
            match failures.check(tx, time::now()) {
                Err(problem) if problem.kind() != "rateLimited" => Err(problem),
                allowance => {
                    let allowance = account.check_valid().and(allowance);
                    Ok((authorization, account, allowance))
                }
            }
        })
    })
    .await?;
    let Authorization { id, name, token, challenge, stored_status, thumbprint, .. } = authorization;
    if stored_status != "processing" {
        return Ok(());
    }
    let expected = format!("{token}.{thumbprint}");
    let host = names::without_wildcard(&name);
    let outcome = match allowance {
        Ok(()) => state.validator.validate(&challenge, host, &token, &expected).await,
        refusal => refusal,
    };
    let verdict = outcome.as_ref().map_or_else(Problem::for_log, |()| "valid".into());
    state.log(format_args!("{challenge} of {name} for account {}: {verdict}", account.id));
    let status = if outcome.is_ok() { "valid" } else { "invalid" };
    let kind = [DNS, TLS].into_iter().find(|kind| *kind == challenge).unwrap_or(HTTP);
    state.observations.count(|all| *all.validations.entry((kind, status)).or_default() += 1);

    let state = state.clone();
    blocking(move || {
        state.store.transaction(|tx| {
            let now = time::now();
            let error = json!(outcome.as_ref().err().map(Problem::document)).to_string();
            let sql = "UPDATE acme_authorizations SET status = $2, error = $3, moment = $4
                WHERE id = $1 AND status = 'processing' RETURNING id";
            let is_first =
                tx.one(sql, &[(&id).into(), status.into(), (&error).into(), now.into()])?.is_some();
            if is_first && outcome.is_err() {
                Counter::failures(&state.settings.limits, &account.id).add(tx, now)?;
            }
            Ok(())
        })
    })
    .await
}
