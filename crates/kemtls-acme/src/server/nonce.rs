//! Nonces (RFC 8555, section 6.5) that any replica accepts, and only once.
//!
//! One is its expiry, 128 random bits and a MAC of both. So handing it out, which anyone can ask
//! for, writes nothing; its use is recorded, once a signature has been checked.

use aws_lc_rs::hmac;
use zeroize::Zeroizing;

use super::{
    problem::Problem,
    store::{Store, Transaction},
};
use crate::{Error, text, time};

const LIFETIME: i64 = time::HOUR;

pub(super) struct Nonces(hmac::Key);

/// A nonce that this CA issued, and that has not expired. It may have been used.
#[must_use]
pub(super) struct Nonce<'a> {
    text: &'a str,
    expires: i64,
}

impl Nonces {
    pub(super) fn new(store: &Store) -> Result<Self, Error> {
        let secret = Zeroizing::new(store.constant("nonce key", &text::new_secret()?)?);
        Ok(Self(hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes())))
    }

    pub(super) fn issue(&self, now: i64) -> Result<String, Error> {
        let content = [&(now + LIFETIME).to_be_bytes()[..], &text::random::<16>()?].concat();
        Ok(text::encode([&content, hmac::sign(&self.0, &content).as_ref()].concat()))
    }

    pub(super) fn check<'a>(&self, nonce: Option<&'a str>, now: i64) -> Result<Nonce<'a>, Problem> {
        let bad = |detail| Problem::new("badNonce", detail);
        let nonce = nonce.ok_or_else(|| bad("the JWS has no nonce"))?;
        if !nonce.is_empty() && !text::is_token(nonce) {
            return Err(Problem::malformed("the nonce is not base64url"));
        }
        let expires = self.expiry(nonce).ok_or_else(|| bad("the nonce is not from this CA"))?;
        if expires <= now {
            return Err(bad("the nonce has expired"));
        }
        Ok(Nonce { text: nonce, expires })
    }

    fn expiry(&self, nonce: &str) -> Option<i64> {
        let bytes = text::decode(nonce)?;
        let (content, tag) = bytes.split_first_chunk::<24>()?;
        hmac::verify(&self.0, content, tag).ok()?;
        Some(i64::from_be_bytes(*content.first_chunk()?))
    }
}

impl Nonce<'_> {
    pub(super) fn spend(self, tx: &mut Transaction<'_>) -> Result<(), Problem> {
        let sql =
            "INSERT INTO acme_used_nonces VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING expires";
        let added = tx.one(sql, &[self.text.into(), self.expires.into()])?;
        added.map(drop).ok_or_else(|| Problem::new("badNonce", "the nonce has been used"))
    }
}

/// Records outlive their nonces by an hour, for replicas whose clocks are behind.
pub(super) fn forget_expired(store: &Store, now: i64) -> Result<(), Error> {
    let sql = "DELETE FROM acme_used_nonces WHERE expires < $1";
    store.query(sql, &[(now - time::HOUR).into()]).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nonce_expires_before_its_use_is_forgotten() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path(), None, None).unwrap();
        let nonces = Nonces::new(&store).unwrap();
        let nonce = nonces.issue(1000).unwrap();
        let spend = |now| store.transaction(|tx| nonces.check(Some(&nonce), now)?.spend(tx));
        spend(1000).unwrap();
        for (later, why) in
            [(LIFETIME - 1, "been used"), (LIFETIME, "expired"), (3 * time::HOUR, "expired")]
        {
            forget_expired(&store, 1000 + later).unwrap();
            let refusal = spend(1000 + later).unwrap_err();
            assert!(refusal.for_log().ends_with(why), "{refusal:?}");
        }
        assert!(store.query("SELECT nonce FROM acme_used_nonces", &[]).unwrap().is_empty());
    }
}
