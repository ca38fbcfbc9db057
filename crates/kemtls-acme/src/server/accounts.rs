//! Accounts (RFC 8555, section 7.3).

use hyper::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    NamePattern, bindings,
    problem::{Problem, with},
    rate::Counter,
    reply::Reply,
    request::{self, Call, Signed, Signer},
    revocations,
    store::{Row, Transaction, damaged},
};
use crate::{Error, jose::Jwk, names, text};

const MAX_CONTACTS: usize = 10;

const SELECT: &str = "SELECT id, jwk, status, contact, binding, allowed FROM acme_accounts";

pub(super) struct Account {
    pub(super) id: String,
    pub(super) key: Jwk,
    status: String,
    contact: Vec<String>,
    pub(super) binding: Option<Value>,
    pub(super) allowed: Vec<NamePattern>,
}

impl Account {
    pub(super) fn with_id(tx: &mut Transaction<'_>, id: &str) -> Result<Option<Self>, Error> {
        tx.one(&format!("{SELECT} WHERE id = $1"), &[id.into()])?.map(Self::read).transpose()
    }

    /// Finds the account of a key, which is encoded as a certificate would hold it.
    pub(super) fn with_key(tx: &mut Transaction<'_>, key: &[u8]) -> Result<Option<Self>, Error> {
        let row = tx.one(&format!("{SELECT} WHERE key_hash = $1"), &[(&text::hash(key)).into()])?;
        row.map(Self::read).transpose()
    }

    pub(super) fn check_valid(&self) -> Result<(), Problem> {
        match self.status.as_str() {
            "valid" => Ok(()),
            status => Err(Problem::unauthorized(format_args!("the account is {status}"))
                .status(StatusCode::UNAUTHORIZED)),
        }
    }

    /// Makes the account's other changes wait for this transaction, on every replica. It fails
    /// if one of them has just closed the account, or taken away the key that signed.
    pub(super) fn lock(&self, tx: &mut Transaction<'_>) -> Result<(), Problem> {
        let sql = "UPDATE acme_accounts SET status = status
            WHERE id = $1 AND key_hash = $2 AND status = 'valid' RETURNING id";
        let locked = tx.one(sql, &[(&self.id).into(), (&text::hash(self.key.raw())).into()])?;
        locked.map(drop).ok_or_else(|| Problem::unauthorized("the account has just changed"))
    }

    pub(super) fn check_owns(&self, owner: &str) -> Result<(), Problem> {
        match self.id == owner {
            true => Ok(()),
            false => Err(Problem::unauthorized("this resource is another account's")),
        }
    }

    fn read(mut row: Row) -> Result<Self, Error> {
        Ok(Self {
            id: row.text()?,
            key: Jwk::parse(&row.json()?).map_err(damaged)?,
            status: row.text()?,
            contact: row.json()?,
            binding: row.json()?,
            allowed: bindings::patterns(row.json()?)?,
        })
    }

    fn reply(&self, call: &Call) -> Reply {
        let orders = call.url(&["account", &self.id, "orders"]);
        let object = json!({"status": self.status, "contact": self.contact, "orders": orders, "key": self.key.json()});
        Reply::json(&with(object, "externalAccountBinding", self.binding.clone()))
            .header("location", call.url(&["account", &self.id]))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fields {
    contact: Option<Vec<String>>,
    status: Option<String>,
    only_return_existing: Option<bool>,
    external_account_binding: Option<Value>,
}

pub(super) fn create(call: &Call, body: &[u8]) -> Result<Reply, Problem> {
    let (Signer::Key(key), payload) = call.authenticate(body)? else {
        return Err(Problem::malformed("a new account's request needs `jwk`, not `kid`"));
    };
    let fields: Fields = request::parse(&payload)?;
    let settings = &call.state.settings;
    let (account, is_new) = call.state.store.transaction(|tx| {
        let missing = || Problem::new("accountDoesNotExist", "no account has this key");
        if let Some(account) = Account::with_key(tx, key.raw())? {
            return Ok((account, false));
        } else if fields.only_return_existing == Some(true) {
            return Err(missing());
        }
        let contact = checked_contacts(fields.contact.unwrap_or_default())?;
        check_not_compromised(tx, &key)?;
        Counter::accounts(&settings.limits, call.client.ip()).take(tx, call.now)?;
        let id = text::new_id()?;
        let allowed = match &fields.external_account_binding {
            Some(binding) => bindings::redeem(tx, binding, &call.own_url(), &key, &id)?,
            None if settings.require_binding => return Err(bindings::required()),
            None => "[]".into(),
        };
        let sql = "INSERT INTO acme_accounts VALUES ($1, $2, $3, 'valid', $4, $5, $6, $7)
            ON CONFLICT DO NOTHING RETURNING id";
        let [jwk, contact, binding] =
            [key.json(), &json!(contact), &json!(fields.external_account_binding)]
                .map(Value::to_string);
        let key_hash = text::hash(key.raw());
        let [id, jwk, key_hash, contact, binding, allowed] =
            [&id, &jwk, &key_hash, &contact, &binding, &allowed].map(Into::into);
        // Another replica may have been quicker.
        let is_new = tx
            .one(sql, &[id, jwk, key_hash, contact, binding, allowed, call.now.into()])?
            .is_some();
        Ok((Account::with_key(tx, key.raw())?.ok_or_else(missing)?, is_new))
    })?;
    account.check_valid()?;
    if !is_new {
        return Ok(account.reply(call));
    }
    call.log(format_args!("new account {}", account.id));
    Ok(account.reply(call).status(StatusCode::CREATED))
}

pub(super) fn update(call: &Call, signed: Signed, id: &str) -> Result<Reply, Problem> {
    let Signed { mut account, payload, .. } = signed;
    account.check_owns(id)?;
    if payload.is_empty() {
        return Ok(account.reply(call));
    }
    let fields: Fields = request::parse(&payload)?;
    call.state.store.transaction(|tx| {
        account.lock(tx)?;
        if let Some(contact) = fields.contact {
            account.contact = checked_contacts(contact)?;
            let contact = json!(account.contact).to_string();
            tx.query(
                "UPDATE acme_accounts SET contact = $2 WHERE id = $1",
                &[id.into(), (&contact).into()],
            )?;
        }
        if let Some(status) = fields.status.filter(|status| status == "deactivated") {
            tx.query(
                "UPDATE acme_accounts SET status = 'deactivated' WHERE id = $1",
                &[id.into()],
            )?;
            account.status = status;
        }
        Ok::<_, Problem>(())
    })?;
    call.log(format_args!("account {id} was updated, and is {}", account.status));
    Ok(account.reply(call))
}

/// Replaces an account's key (RFC 8555, section 7.3.5).
pub(super) fn change_key(call: &Call, signed: Signed) -> Result<Reply, Problem> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct KeyChange {
        account: String,
        old_key: Value,
    }
    let Signed { mut account, kid, payload } = signed;
    let inner = request::parse_jws(&payload)?;
    if inner.header.url != call.own_url() || inner.header.nonce.is_some() {
        return Err(Problem::malformed(
            "the inner JWS must have the outer one's `url`, and no nonce",
        ));
    }
    let new_key = request::embedded_key(&inner)?;
    let change: KeyChange = request::parse(&request::verify(inner, &new_key)?)?;
    if change.account != kid {
        return Err(Problem::malformed("`account` is not the account that signed"));
    }
    if !Jwk::parse(&change.old_key).is_ok_and(|old| old.raw() == account.key.raw()) {
        return Err(Problem::malformed("`oldKey` is not the account's key"));
    }
    call.state.store.transaction(|tx| {
        account.lock(tx)?;
        if let Some(holder) = Account::with_key(tx, new_key.raw())? {
            let problem = Problem::malformed("an account has the new key already")
                .status(StatusCode::CONFLICT);
            return Err(problem.header("location", call.url(&["account", &holder.id])));
        }
        check_not_compromised(tx, &new_key)?;
        let sql = "UPDATE acme_accounts SET jwk = $2, key_hash = $3 WHERE id = $1";
        Ok(tx.query(
            sql,
            &[&account.id, &new_key.json().to_string(), &text::hash(new_key.raw())].map(Into::into),
        )?)
    })?;
    call.log(format_args!("account {} has a new key", account.id));
    account.key = new_key;
    Ok(account.reply(call))
}

fn check_not_compromised(tx: &mut Transaction<'_>, key: &Jwk) -> Result<(), Problem> {
    match revocations::is_compromised(tx, key.raw())? {
        true => Err(Problem::new("badPublicKey", "this key was reported as compromised")),
        false => Ok(()),
    }
}

fn checked_contacts(contacts: Vec<String>) -> Result<Vec<String>, Problem> {
    if contacts.len() > MAX_CONTACTS {
        let detail = format!("there are {} contacts, of at most {MAX_CONTACTS}", contacts.len());
        return Err(Problem::new("invalidContact", detail));
    }
    for contact in &contacts {
        let address = contact.strip_prefix("mailto:");
        let address = address
            .ok_or_else(|| Problem::new("unsupportedContact", "a contact must be a mailto: URL"))?;
        if !names::is_mailbox(address) {
            return Err(Problem::new(
                "invalidContact",
                "a contact must be one address, as mailto:user@example.com",
            ));
        }
    }
    Ok(contacts)
}
