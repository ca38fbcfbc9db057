//! External account binding (RFC 8555, section 7.3.4).

use hyper::StatusCode;
use serde_json::{Value, json};
use zeroize::Zeroizing;

use super::{
    NamePattern, Storage, blocking, open,
    problem::Problem,
    store::{Transaction, damaged},
};
use crate::{
    Error, ExternalAccount,
    jose::{Jwk, Jws},
    text,
};

/// Makes a binding for one account, which may order `allowed` besides the names open to all.
pub async fn bind(storage: Storage, allowed: &[NamePattern]) -> Result<ExternalAccount, Error> {
    let allowed = json!(allowed.iter().map(ToString::to_string).collect::<Vec<_>>()).to_string();
    blocking(move || {
        let account = ExternalAccount::new(text::new_id()?, text::new_secret()?.as_str());
        let sql = "INSERT INTO acme_bindings VALUES ($1, $2, $3, '')";
        open(&storage)?
            .1
            .query(sql, &[account.kid(), account.hmac_key(), &allowed].map(Into::into))?;
        Ok(account)
    })
    .await
}

/// Withdraws a binding, and revokes the account that used it. Certificates stay valid.
pub async fn unbind(storage: Storage, kid: &str) -> Result<(), Error> {
    let kid = kid.to_owned();
    blocking(move || {
        open(&storage)?.1.transaction(|tx| {
            let sql = "UPDATE acme_bindings SET secret = '' WHERE id = $1 RETURNING account";
            let row = tx.one(sql, &[(&kid).into()])?;
            let account = row
                .ok_or_else(|| Error::Database(format!("there is no binding {kid:?}")))?
                .text()?;
            tx.query(
                "UPDATE acme_accounts SET status = 'revoked' WHERE id = $1",
                &[(&account).into()],
            )
            .map(drop)
        })
    })
    .await
}

pub(super) fn required() -> Problem {
    let detail =
        "this CA takes only bound accounts: its operator gets a key from `kemtls acme bind`";
    Problem::new("externalAccountRequired", detail).status(StatusCode::FORBIDDEN)
}

/// Uses a binding up for a new account, and gives the JSON of the names that it grants.
pub(super) fn redeem(
    tx: &mut Transaction<'_>,
    binding: &Value,
    url: &str,
    key: &Jwk,
    account: &str,
) -> Result<String, Problem> {
    let malformed = |why: &str| Problem::malformed(format_args!("externalAccountBinding: {why}"));
    let jws = Jws::parse(binding.to_string().as_bytes()).map_err(|why| malformed(&why))?;
    if jws.header.url != url || jws.header.nonce.is_some() {
        return Err(malformed("it must have the request's `url`, and no nonce"));
    }
    let refused =
        || Problem::unauthorized("the binding's key is unknown, wrong, withdrawn or used");
    let kid = jws.header.kid.clone().filter(|kid| text::is_token(kid)).ok_or_else(refused)?;
    let sql = "SELECT secret FROM acme_bindings WHERE id = $1 AND secret <> ''";
    let secret = Zeroizing::new(tx.one(sql, &[(&kid).into()])?.ok_or_else(refused)?.text()?);
    let secret =
        text::decode(&secret).map(Zeroizing::new).ok_or_else(|| damaged("a binding's secret"))?;
    let payload = jws.verify_mac(&secret).ok_or_else(refused)?;
    let bound = serde_json::from_slice(&payload).ok().and_then(|jwk| Jwk::parse(&jwk).ok());
    if bound.is_none_or(|bound| bound.raw() != key.raw()) {
        return Err(Problem::unauthorized("the binding is for another account key"));
    }
    let sql = "UPDATE acme_bindings SET secret = '', account = $2 WHERE id = $1 AND secret <> '' RETURNING allowed";
    Ok(tx.one(sql, &[(&kid).into(), account.into()])?.ok_or_else(refused)?.text()?)
}

pub(super) fn patterns(stored: Vec<String>) -> Result<Vec<NamePattern>, Error> {
    stored.iter().map(|pattern| pattern.parse().map_err(damaged)).collect()
}
