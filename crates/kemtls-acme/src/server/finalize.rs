//! From a ready order to its certificate, on proof that the client holds the key.
//!
//! The checks run from cheap to costly: the JWS, the authorizations, the request's form, names
//! and key, and only then its proof.

use std::{collections::BTreeSet, time::Duration};

use hyper::StatusCode;
use kemtls_ca::{AcceptedCsr, Binding, Challenge, Csr, Possession};
use kemtls_pki::{ErrorKind, PublicKey};
use serde::Deserialize;
use serde_json::json;

use super::{
    accounts::Account,
    certificates::PROVED_BY_ACCOUNT,
    orders::{self, Order},
    problem::Problem,
    rate::Counter,
    reply::Reply,
    request::{self, Call, Signed},
    revocations, rotation,
    store::{Transaction, damaged},
};
use crate::{Error, names::Identifier, signature, text, time};

const CHALLENGE_LIFETIME: Duration = Duration::from_secs(600);

/// Encapsulates to the key that the client is about to ask a certificate for. An order has one
/// challenge at a time.
pub(super) fn challenge(call: &Call, signed: Signed, id: &str) -> Result<Reply, Problem> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Asked {
        public_key: String,
    }
    let (state, account) = (&call.state, &signed.account);
    state.store.transaction(|tx| ready_order(call, tx, account, id))?;
    let asked: Asked = request::parse_large(&signed.payload)?;
    let spki = request::binary("publicKey", &asked.public_key)?;
    let bad_key = |error| Problem::new("badPublicKey", error);
    let key =
        PublicKey::from_spki(&spki, state.settings.storage.load.algorithms().key_algorithms())
            .map_err(bad_key)?;
    let (thumbprint, url) = (account.key.thumbprint(), call.url(&["order", id]));
    let binding = Binding::new(thumbprint.as_bytes(), url.as_bytes());
    let challenge = state.ca.challenge(&key, binding, CHALLENGE_LIFETIME).map_err(bad_key)?;
    // The answer may reach a replica that has another URL for the order.
    let stored = json!([url, text::encode(challenge.der())]).to_string();
    state.store.transaction(|tx| {
        account.lock(tx)?;
        Ok::<_, Problem>(tx.query(
            "UPDATE acme_orders SET possession = $2 WHERE id = $1",
            &[id.into(), (&stored).into()],
        )?)
    })?;
    Ok(Reply::json(&json!({"ciphertext": text::encode(challenge.ciphertext())})))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Finalize {
    csr: String,
    kemtls_possession: Option<String>,
    kemtls_endorsement: Option<String>,
}

pub(super) fn issue(call: &Call, signed: Signed, id: &str) -> Result<Reply, Problem> {
    let outcome = certify(call, &signed, id);
    if outcome.as_ref().is_err_and(|problem| problem.kind() == "badCSR") {
        let failures = Counter::failures(&call.state.settings.limits, &signed.account.id);
        call.state.store.transaction(|tx| failures.add(tx, call.now))?;
    }
    outcome
}

fn certify(call: &Call, signed: &Signed, id: &str) -> Result<Reply, Problem> {
    let (state, account) = (&call.state, &signed.account);
    // If a new issuer cannot be opened, the old one goes on, and maintenance logs the cause.
    _ = rotation::follow(state);
    let order = state.store.transaction(|tx| ready_order(call, tx, account, id))?;
    let (accepted, is_proved) =
        accept(call, account, &order, request::parse_large(&signed.payload)?)?;

    // Killed before the commit, the order is still ready, and nobody has seen the certificate.
    let order = state.store.transaction(|tx| {
        account.lock(tx)?;
        let mut order = ready_order(call, tx, account, id)?;
        // Again, since it may have been blocked while its proof was checked.
        check_key(tx, accepted.csr().public_key().key())?;
        if let Some(signer) = accepted.signer_serial()
            && revocations::is_revoked(tx, signer)?
        {
            return Err(bad_csr("the certificate that signed the statement is revoked"));
        }
        let issued = state.ca.sign(&accepted, &state.settings.terms).map_err(|error| {
            let is_refusal = matches!(error.kind(), ErrorKind::BadRequest(_));
            if is_refusal { refusal(error) } else { Problem::internal(error) }
        })?;
        order.serial = issued.summary.serial;
        let (serial, chain) = (&order.serial, issued.chain.to_pem());
        let proved = if is_proved { PROVED_BY_ACCOUNT } else { 0 };
        let row = [
            serial.into(),
            (&account.id).into(),
            time::now().into(),
            (&chain).into(),
            proved.into(),
        ];
        tx.query("INSERT INTO acme_certificates VALUES ($1, $2, $3, $4, $5)", &row)?;
        tx.query(
            "UPDATE acme_orders SET serial = $2, possession = '' WHERE id = $1",
            &[id.into(), serial.into()],
        )?;
        Ok(order)
    })?;
    let (key, names) = (accepted.csr().public_key().algorithm(), order.names().join(", "));
    call.log(format_args!("issued {} ({key}) to account {} for {names}", order.serial, account.id));
    state.observations.count(|all| *all.issued.entry(key.info().name).or_default() += 1);
    Ok(order.reply(call))
}

fn ready_order(
    call: &Call,
    tx: &mut Transaction<'_>,
    account: &Account,
    id: &str,
) -> Result<Order, Problem> {
    let (order, settings) = (Order::of(account, tx, id)?, &call.state.settings);
    let status = order.status(call.now);
    if status != "ready" {
        return Err(Problem::new("orderNotReady", format_args!("the order is {status}"))
            .status(StatusCode::FORBIDDEN));
    }
    // The operator may have allowed less since the order was made.
    let identifiers: Vec<_> = order.names().into_iter().map(Identifier::new).collect();
    orders::permitted_names(&call.state, account, &identifiers)?;
    Counter::failures(&settings.limits, &account.id).check(tx, call.now)?;
    Ok(order)
}

/// Also says whether the account itself has shown that it holds the key.
fn accept(
    call: &Call,
    account: &Account,
    order: &Order,
    finalize: Finalize,
) -> Result<(AcceptedCsr, bool), Problem> {
    let (ca, settings) = (&call.state.ca, &call.state.settings);
    let csr = Csr::from_der_with(&request::binary("csr", &finalize.csr)?, settings.storage.load)
        .map_err(refusal)?
        .with_common_name();
    let ordered: BTreeSet<_> = order.names().into_iter().collect();
    let requested: BTreeSet<_> = csr.names().iter().map(String::as_str).collect();
    if requested != ordered {
        return Err(bad_csr(format_args!(
            "the order is for {ordered:?}, but the request, with its common name, for {requested:?}"
        )));
    }
    call.state.store.transaction(|tx| check_key(tx, csr.public_key().key()))?;
    if csr.possession() == Possession::Challenge {
        return Ok((accept_answer(call, account, order, &csr, finalize.kemtls_possession)?, true));
    }
    let key = csr.public_key();
    let is_kem = signature::scheme(key.algorithm()).is_none();
    let is_proved = match (finalize.kemtls_possession, finalize.kemtls_endorsement) {
        (answer @ Some(_), _) if is_kem => {
            accept_answer(call, account, order, &csr, answer).map(|_| true)?
        }
        (_, Some(endorsement)) => {
            let endorsement = request::binary("kemtlsEndorsement", &endorsement)?;
            if !signature::endorses(key, &account.key.thumbprint(), &endorsement) {
                return Err(bad_csr("`kemtlsEndorsement` is not this key's for this account"));
            }
            true
        }
        _ => false,
    };
    Ok((ca.accept(&csr, &settings.requests).map_err(refusal)?, is_proved))
}

fn accept_answer(
    call: &Call,
    account: &Account,
    order: &Order,
    csr: &Csr,
    answer: Option<String>,
) -> Result<AcceptedCsr, Problem> {
    let unproved = || {
        bad_csr(
            "an unsigned request needs the answer to a fresh `kemtlsPossession` challenge; for \
             other clients, `kemtls csr new --proof` makes a request that holds its own proof",
        )
    };
    let answer = request::binary("kemtlsPossession", &answer.ok_or_else(unproved)?)?;
    let (url, challenge) = take_challenge(call, account, &order.id)?.ok_or_else(unproved)?;
    let challenge =
        Challenge::from_der(&text::decode(&challenge).unwrap_or_default()).map_err(damaged)?;
    let thumbprint = account.key.thumbprint();
    let binding = Binding::new(thumbprint.as_bytes(), url.as_bytes());
    call.state.ca.accept_answer(csr, &challenge, binding, &answer).map_err(refusal)
}

/// Removes an order's challenge and returns it, so that it gets one answer, right or wrong.
fn take_challenge(
    call: &Call,
    account: &Account,
    order: &str,
) -> Result<Option<(String, String)>, Problem> {
    call.state.store.transaction(|tx| {
        account.lock(tx)?;
        let row = tx.one(
            "SELECT possession FROM acme_orders WHERE id = $1 AND possession <> ''",
            &[order.into()],
        )?;
        tx.query("UPDATE acme_orders SET possession = '' WHERE id = $1", &[order.into()])?;
        Ok(row.map(|mut row| row.json()).transpose()?)
    })
}

fn check_key(tx: &mut Transaction<'_>, key: &[u8]) -> Result<(), Problem> {
    // RFC 8555, section 11.1.
    if Account::with_key(tx, key)?.is_some() {
        return Err(bad_csr("an account's key cannot be certified"));
    }
    match revocations::is_compromised(tx, key)? {
        true => Err(bad_csr("this key was reported as compromised")),
        false => Ok(()),
    }
}

fn bad_csr(detail: impl std::fmt::Display) -> Problem {
    Problem::new("badCSR", detail)
}

fn refusal(error: kemtls_pki::Error) -> Problem {
    match error.kind() {
        // An error that names a file is about the CA's folder, not the request.
        _ if error.path().is_some() => Error::from(error).into(),
        ErrorKind::Io { .. } => Error::from(error).into(),
        _ => bad_csr(text::with_flag(&error, error.setting().map(|setting| setting.name()))),
    }
}
