//! One order, from its names to its certificate.

use kemtls::{ALGORITHMS, Identity};
use kemtls_pki::{Binding, Chain, Challenge, Csr, LoadOptions, Possession, PrivateKey};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Method, Plan,
    session::{Account, location, parse, refusal},
    solver::Running,
};
use crate::{
    Error,
    jose::AccountKey,
    names::{self, Identifier},
    text,
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Order {
    status: String,
    authorizations: Vec<String>,
    finalize: String,
    kemtls_possession: Option<String>,
    certificate: Option<String>,
    error: Option<Value>,
}

#[derive(Deserialize)]
pub(super) struct Authorization {
    status: String,
    identifier: Identifier,
    #[serde(default)]
    challenges: Vec<Offer>,
}

#[derive(Deserialize)]
struct Offer {
    #[serde(rename = "type")]
    kind: String,
    url: String,
    token: Option<String>,
    error: Option<Value>,
}

/// A key with its request, made before the CA hears of anything.
pub(super) struct Request {
    key: PrivateKey,
    csr: Csr,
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

    /// RFC 8555, section 11.1.
    pub(super) fn check_apart_from(&self, account_key: &AccountKey) -> Result<(), Error> {
        match self.csr.public_key().key() == account_key.public.raw() {
            true => Err(Error::Settings("the account's own key cannot be certified".into())),
            false => Ok(()),
        }
    }

    pub(super) fn obtain(
        self,
        account: &mut Account<'_, '_>,
        solver: &mut Running,
        replaces: Option<String>,
    ) -> Result<Identity, Error> {
        let (url, order) = self.place(account, replaces)?;
        let is_challenged = self.csr.possession() == Possession::Challenge;
        if is_challenged && order.kemtls_possession.is_none() {
            return Err(Error::Protocol(format!(
                "this CA has no challenge for {} keys\n  most CAs certify only keys that sign, such as --alg ECDSA-P256",
                self.key.algorithm()
            )));
        }
        self.authorize(account, solver, &order.authorizations)?;
        expect(account.poll(&url, "order", "pending")?, "ready")?;

        let csr = text::encode(self.csr.der());
        let payload = match order.kemtls_possession.filter(|_| is_challenged) {
            Some(possession) => {
                json!({"csr": csr, "kemtlsPossession": self.answer(account, &possession, &url)?})
            }
            None => json!({"csr": csr}),
        };
        account.post(&order.finalize, Some(&payload))?;
        let certificate = expect(account.poll(&url, "order", "processing")?, "valid")?.certificate;
        let certificate = certificate
            .ok_or_else(|| Error::Protocol("the CA's order names no certificate".into()))?;

        // What would not work must not replace what does.
        let unfit = |why: String| Error::Protocol(format!("the CA's certificate is unfit: {why}"));
        let answer = account.post(&certificate, None)?;
        // RFC 8555, section 11.4.
        let text = kemtls_pki::decode_text(answer.body());
        if text.split("-----BEGIN").skip(1).any(|block| !block.starts_with(" CERTIFICATE-")) {
            return Err(unfit("its file holds more than certificates".into()));
        }
        let chain = Chain::from_bytes_with(answer.body(), account.session.client.load);
        let identity = chain
            .and_then(|chain| Identity::new(chain, self.key))
            .map_err(|error| unfit(error.to_string()))?;
        match self.csr.names().iter().find(|name| !identity.names().contains(name)) {
            Some(name) => Err(unfit(format!("it lacks {name}"))),
            None if identity.not_after() < std::time::SystemTime::now() => {
                Err(unfit("it has expired".into()))
            }
            None => Ok(identity),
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
        let replacing = replaces.map(|id| {
            account.post(&url, Some(&json!({"identifiers": identifiers, "replaces": id})))
        });
        let answer = match replacing {
            // An order of a run that was killed may hold the claim to be the successor.
            None | Some(Err(Error::Refused { .. })) => {
                account.post(&url, Some(&json!({"identifiers": identifiers})))?
            }
            Some(answer) => answer?,
        };
        Ok((location(&answer)?, parse(&answer, "order")?))
    }

    /// All answers are put in place first: a name and its wildcard share one DNS record, and a
    /// resolver would remember it with only the first value.
    fn authorize(
        &self,
        account: &mut Account<'_, '_>,
        solver: &mut Running,
        urls: &[String],
    ) -> Result<(), Error> {
        let mut open = Vec::new();
        for url in urls {
            let authorization: Authorization = parse(&account.post(url, None)?, "authorization")?;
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
            solver.publish(name, &token, &format!("{token}.{}", account.thumbprint()))?;
            open.push((url, offer.url, name));
        }
        for (_, challenge, _) in &open {
            account.post(challenge, Some(&json!({})))?;
        }
        for (url, _, name) in open {
            let Authorization { status, challenges, .. } =
                account.poll(url, "authorization", "pending")?;
            if status != "valid" {
                let refusal = challenges.iter().find_map(|offer| refusal(offer.error.as_ref()?));
                let status = text::printable(&status);
                return Err(refusal.unwrap_or_else(|| {
                    Error::Protocol(format!("the authorization for {name} is {status}"))
                }));
            }
        }
        Ok(())
    }

    fn answer(
        &self,
        account: &mut Account<'_, '_>,
        possession: &str,
        order: &str,
    ) -> Result<String, Error> {
        let asked = json!({"publicKey": text::encode(self.csr.public_key().spki())});
        let challenge: Value = parse(&account.post(possession, Some(&asked))?, "challenge")?;
        let ciphertext = challenge.get("ciphertext").and_then(Value::as_str).and_then(text::decode);
        let ciphertext = ciphertext
            .ok_or_else(|| Error::Protocol("the CA's challenge has no ciphertext".into()))?;
        let thumbprint = account.thumbprint();
        let binding = Binding::new(thumbprint.as_bytes(), order.as_bytes());
        Ok(text::encode(Challenge::answer(&self.key, &ciphertext, binding)?))
    }
}

pub(super) fn expect(order: Order, status: &str) -> Result<Order, Error> {
    if order.status == status {
        return Ok(order);
    }
    let unexpected = || {
        Error::Protocol(format!("the order is {}, not {status}", text::printable(&order.status)))
    };
    Err(order.error.as_ref().and_then(refusal).unwrap_or_else(unexpected))
}
