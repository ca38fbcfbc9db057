//! One order, from its names until it is ready to be finalized.

use kemtls::{ALGORITHMS, Identity};
use kemtls_ca::{Csr, Possession};
use kemtls_pki::{LoadOptions, PrivateKey};
use serde_json::json;

use super::{
    Method, Plan,
    resources::{Authorization, Order},
    session::Account,
    solver::{KeyAuthorization, Running},
};
use crate::{
    Error,
    jose::AccountKey,
    names::{self, Identifier},
    text,
};

/// A key with its request, made before the CA hears of anything.
pub(super) struct Request {
    pub(super) key: PrivateKey,
    pub(super) csr: Csr,
}

/// A name that has yet to be validated.
struct Unvalidated<'a> {
    name: &'a str,
    authorization: &'a str,
    challenge: String,
}

impl Request {
    pub(super) fn new(plan: &Plan, load: LoadOptions<'_>) -> Result<Self, Error> {
        let names: Vec<_> = plan.names.iter().map(String::as_str).collect();
        let algorithm = ALGORITHMS.key_algorithm(&plan.algorithm).map_err(kemtls::Error::from)?;
        let key = || match &plan.key {
            Some(file) => PrivateKey::load_with(file, load),
            None => PrivateKey::generate(algorithm),
        };
        let (key, csr) = match &plan.method {
            Method::Proof { .. } if plan.key.is_some() => {
                let why = "a proof is made together with its key: for one that exists, take the challenge or a statement";
                return Err(Error::Settings(why.into()));
            }
            Method::Proof { parties } => Csr::generate(&names, algorithm, *parties)?,
            Method::Challenge => {
                key().and_then(|key| Ok((key.clone(), Csr::new(&names, &key)?)))?
            }
            Method::Statement { certificate, key: signer } => {
                let (signer, key) = (Identity::load_with(certificate, signer, load)?, key()?);
                let csr = Csr::with_statement(&names, &key.public_key(), &signer)?;
                (key, csr)
            }
        };
        Ok(Self { key, csr })
    }

    /// Refuses to have the account's own key certified (RFC 8555, section 11.1).
    pub(super) fn check_apart_from(&self, account_key: &AccountKey) -> Result<(), Error> {
        match self.csr.public_key().key() == account_key.public.raw() {
            true => Err(Error::Settings("the account's own key cannot be certified".into())),
            false => Ok(()),
        }
    }

    /// Places an order and has its names validated. Gives its URL once it is ready.
    pub(super) fn order(
        &self,
        account: &mut Account<'_, '_>,
        solver: &Running<'_>,
        replaces: Option<String>,
    ) -> Result<(String, Order), Error> {
        let (url, order) = self.place(account, replaces)?;
        if self.csr.possession() == Possession::Challenge && order.kemtls_possession.is_none() {
            return Err(Error::Protocol(format!(
                "this CA has no challenge for {} keys\n  most CAs certify only keys that sign, such as --alg ECDSA-P256",
                self.key.algorithm()
            )));
        }
        self.authorize(account, solver, &order.authorizations)?;
        let mut backoff = account.backoff();
        loop {
            let order = Order::read(&account.post(&url, None, &mut backoff)?)?;
            match order.status.as_str() {
                "ready" => return Ok((url, order)),
                "pending" => {
                    backoff.pause_while("the order is still pending", order.retry_after)?
                }
                _ => return Err(order.failure("ready")),
            }
        }
    }

    fn place(
        &self,
        account: &mut Account<'_, '_>,
        replaces: Option<String>,
    ) -> Result<(String, Order), Error> {
        let identifiers: Vec<_> =
            self.csr.names().iter().map(|name| Identifier::new(name)).collect();
        let url = account.session.directory.new_order.clone();
        let mut place = |payload| {
            let mut backoff = account.session.backoff();
            account.post(&url, Some(&payload), &mut backoff)
        };
        let answer =
            match replaces.map(|id| place(json!({"identifiers": identifiers, "replaces": id}))) {
                Some(Err(error)) if !may_be_about_replaces(&error) => return Err(error),
                Some(Ok(answer)) => answer,
                _ => place(json!({"identifiers": identifiers}))?,
            };
        Ok((answer.location()?, Order::read(&answer)?))
    }

    /// All answers are put in place first: a name and its wildcard share one DNS record, and a
    /// resolver would remember it with only the first value.
    fn authorize(
        &self,
        account: &mut Account<'_, '_>,
        solver: &Running<'_>,
        urls: &[String],
    ) -> Result<(), Error> {
        let (mut open, mut answers) = (Vec::new(), Vec::new());
        for url in urls {
            let authorization = Authorization::read(&account.get(url)?)?;
            if authorization.status == "valid" {
                continue;
            }
            // Both end up in a file's name or a program's arguments, so neither is the CA's to choose.
            let mut ours = self.csr.names().iter().map(|name| names::without_wildcard(name));
            let name = ours.find(|name| name.eq_ignore_ascii_case(&authorization.identifier.value));
            let name = name.ok_or_else(|| {
                Error::Protocol("the CA asks about a name that was not ordered".into())
            })?;
            let kind = solver.challenge_type();
            let offer = authorization.challenges.into_iter().find(|offer| offer.kind == kind);
            let offer = offer.ok_or_else(|| {
                Error::Protocol(format!("the CA does not offer {kind} for {name}"))
            })?;
            let token = offer.token.filter(|token| text::is_token(token));
            let token =
                token.ok_or_else(|| Error::Protocol("the CA's token is not base64url".into()))?;
            answers.push(KeyAuthorization {
                name: name.into(),
                token,
                thumbprint: account.thumbprint(),
            });
            open.push(Unvalidated { name, authorization: url, challenge: offer.url });
        }
        solver.publish_during(answers, || {
            open.iter().try_for_each(|open| open.begin(account))?;
            open.iter().try_for_each(|open| open.await_verdict(account))
        })
    }
}

impl Unvalidated<'_> {
    fn begin(&self, account: &mut Account<'_, '_>) -> Result<(), Error> {
        let mut backoff = account.backoff();
        match account.post(&self.challenge, Some(&json!({})), &mut backoff) {
            // Some CAs refuse a second request, and the answer to our first may have been lost.
            Err(refusal @ Error::Refused { .. }) => {
                let authorization = Authorization::read(&account.get(self.authorization)?)?;
                if authorization.has_begun() { Ok(()) } else { Err(refusal) }
            }
            outcome => outcome.map(drop),
        }
    }

    fn await_verdict(&self, account: &mut Account<'_, '_>) -> Result<(), Error> {
        let mut backoff = account.backoff();
        loop {
            let now =
                Authorization::read(&account.post(self.authorization, None, &mut backoff)?)?;
            match now.status.as_str() {
                "valid" => return Ok(()),
                "pending" => {
                    backoff.pause_while("the authorization is still pending", now.retry_after)?
                }
                _ => return Err(now.failure(self.name)),
            }
        }
    }
}

/// A CA exempts a replacement from its rate limits, so `replaces` is given up only where it may be
/// what was refused. RFC 9773 has a problem type only for a certificate that another order
/// replaces. For one that is unknown, another account's or for other names, CAs use general types.
fn may_be_about_replaces(error: &Error) -> bool {
    ["alreadyReplaced", "conflict", "malformed", "unauthorized"]
        .into_iter()
        .any(|kind| error.is_refusal(kind))
}
