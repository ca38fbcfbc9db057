//! Which of the keys that the client writes are encrypted, and under which passphrase.

use std::{io, path::Path, sync::OnceLock};

use kemtls_pki::PrivateKey;
use kemtls_traits::SecretBytes;

use super::Client;
use crate::Error;

/// Where a program gets its user's passphrase.
pub trait Passphrases: Sync {
    /// The one that was given unasked, as in a file or a variable, if it is fit for a new key.
    fn given(&self) -> io::Result<Option<SecretBytes>>;

    /// The passphrase of this encrypted key, for which the user may be asked.
    fn of_key(&self, key: &Path) -> io::Result<SecretBytes>;
}

/// How a key's file is protected.
enum Protection {
    Plain,
    Passphrase(SecretBytes),
    /// It is missing or damaged.
    Unknown,
}

pub(super) fn given(client: &Client<'_>) -> Result<Option<SecretBytes>, Error> {
    let given = client.passphrases.map(Passphrases::given).transpose();
    Ok(given.map_err(Error::io("encrypt a key"))?.flatten())
}

/// An order encrypts its key if there is a passphrase, or if the key that it replaces was.
pub(super) fn for_order(
    client: &Client<'_>,
    key: &Path,
    account_key: &Path,
) -> Result<Option<SecretBytes>, Error> {
    match given(client)? {
        Some(passphrase) => Ok(Some(passphrase)),
        None => for_renewal(client, key, account_key),
    }
}

/// A renewal runs unattended, and whoever could read the old key must be able to read the new. So
/// that is protected exactly as the old one was. If the old one is lost, the account's key tells.
pub(super) fn for_renewal(
    client: &Client<'_>,
    key: &Path,
    account_key: &Path,
) -> Result<Option<SecretBytes>, Error> {
    Ok(match (protection(client, key)?, given(client)) {
        (Protection::Passphrase(passphrase), _) => Some(passphrase),
        (Protection::Plain, Ok(None) | Err(_)) => None,
        (Protection::Plain, Ok(Some(_))) => {
            let advice = format!(
                "{} is not encrypted, so its successor is not either; `kemtls acme order --force` \
                 with the passphrase encrypts it",
                key.display()
            );
            (client.notify)(&advice, None);
            None
        }
        (Protection::Unknown, given) => match protection(client, account_key)? {
            Protection::Passphrase(passphrase) => Some(passphrase),
            _ => given?,
        },
    })
}

pub(super) fn encode(key: &PrivateKey, passphrase: Option<&[u8]>) -> Result<SecretBytes, Error> {
    Ok(match passphrase {
        Some(passphrase) => key.to_encrypted_pem(passphrase)?,
        None => key.to_pem(),
    })
}

/// An encrypted key must open, or a mistyped passphrase would lock its successor.
fn protection(client: &Client<'_>, key: &Path) -> Result<Protection, Error> {
    let asked = OnceLock::new();
    let ask = |_: Option<&Path>| {
        let passphrases = client.passphrases.ok_or_else(|| io::Error::other("none was given"));
        let passphrase = passphrases.and_then(|passphrases| passphrases.of_key(key));
        asked.get_or_init(|| passphrase.as_ref().ok().cloned());
        passphrase
    };
    let opened = PrivateKey::load_with(key, client.load.ask_passphrase(&ask));
    match (opened, asked.get().cloned()) {
        (Ok(_), Some(Some(passphrase))) => Ok(Protection::Passphrase(passphrase)),
        (Ok(_), _) => Ok(Protection::Plain),
        (Err(locked), Some(_)) => Err(locked.into()),
        (Err(_), None) => Ok(Protection::Unknown),
    }
}
