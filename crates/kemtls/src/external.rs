//! Private keys that this process cannot read: in an HSM, a TPM, a key service or another process.

use std::{fmt, pin::Pin, sync::Arc};

use kemtls_traits::{CryptoError, SecretBytes, SignatureScheme};

use crate::{Misbehaviour, ProtocolError, PublicKey, error::Failure};

/// A signing or KEM key that is used without being exported. Give it, with its chain, to
/// [`Builder::external_identity`](crate::Builder::external_identity).
///
/// A handshake asks it for one operation at most, and pauses meanwhile. A function from
/// `&KeyRequest` to [`KeyResult`] is such a key. The example `external_key` keeps one in another
/// process.
///
/// ```
/// use kemtls::{KeyRequest, KeyResult, ServerConfig, pki};
///
/// # let signature = kemtls::ALGORITHMS.signature("ML-DSA-44")?;
/// # let kem = kemtls::ALGORITHMS.key_algorithm("MLKEM768-X25519")?;
/// # let issued = pki::Ca::new(signature, signature)?.issue(&pki::Request::new(&["a.test"], kem))?;
/// # let chain = issued.chain().clone();
/// # fn ask_the_hsm(_: &[u8]) -> std::io::Result<Vec<u8>> { Ok(Vec::new()) }
/// let key = |request: &KeyRequest| -> KeyResult { Ok(ask_the_hsm(&request.input)?.into()) };
/// let config = ServerConfig::builder().external_identity(chain, key).build()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait ExternalKey: Send + Sync + 'static {
    /// Performs the operation, and may block. A blocking stream calls this on its own thread, and
    /// cannot keep its time limit meanwhile, so set one on whatever you wait for.
    fn perform(&self, request: &KeyRequest) -> KeyResult;

    /// Begins the operation without blocking. A tokio stream awaits the result within its
    /// handshake's time limit, and drops the future if the handshake ends first.
    ///
    /// With `None`, the default, it calls [`perform`](Self::perform) on the runtime's blocking pool
    /// instead, for at most 64 handshakes of one key at a time.
    fn start(&self, _request: &KeyRequest) -> Option<KeyFuture> {
        None
    }
}

impl<F: Fn(&KeyRequest) -> KeyResult + Send + Sync + 'static> ExternalKey for F {
    fn perform(&self, request: &KeyRequest) -> KeyResult {
        self(request)
    }
}

/// What a handshake needs of an [`ExternalKey`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KeyRequest {
    /// The certified public key, which tells the algorithm too.
    pub public_key: PublicKey,
    /// The scheme to sign under; `None` for a decapsulation.
    pub scheme: Option<&'static SignatureScheme>,
    /// The whole message to sign, not hashed. Or the ciphertext to decapsulate, which has the
    /// right length, and comes from a peer that is not yet authenticated.
    pub input: Vec<u8>,
}

/// The signature as TLS encodes it (ECDSA in DER), or the KEM's shared secret.
///
/// An error ends the handshake with `internal_error`, and reaches the program as the source of
/// [`Error::ExternalKey`](crate::Error::ExternalKey). [`CryptoError::InvalidCiphertext`] blames the
/// peer instead.
pub type KeyResult = Result<SecretBytes, Box<dyn std::error::Error + Send + Sync>>;

/// An operation that [`ExternalKey::start`] has begun.
pub type KeyFuture = Pin<Box<dyn Future<Output = KeyResult> + Send>>;

/// How an [`ExternalKey`] failed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum ExternalKeyError {
    /// It gave this error.
    Failed(Arc<dyn std::error::Error + Send + Sync>),
    /// Its signature does not verify under the certified key, and was not sent.
    WrongSignature,
    /// It gave a shared secret of no bytes.
    EmptySecret,
}

impl KeyRequest {
    /// Checks an answer before it is used. A faulty signature can reveal the key that made it.
    pub(crate) fn check(&self, result: KeyResult) -> Result<SecretBytes, Failure> {
        let answer = result.map_err(|error| match error.downcast_ref() {
            Some(CryptoError::InvalidCiphertext) => {
                ProtocolError::from(Misbehaviour::InvalidEncapsulation).into()
            }
            _ => Failure::ExternalKey(ExternalKeyError::Failed(error.into())),
        })?;
        let key = self.public_key.key();
        match self.scheme {
            Some(scheme) if scheme.verifier.verify(key, &self.input, &answer).is_err() => {
                Err(Failure::ExternalKey(ExternalKeyError::WrongSignature))
            }
            None if answer.is_empty() => Err(Failure::ExternalKey(ExternalKeyError::EmptySecret)),
            _ => Ok(answer),
        }
    }
}

impl fmt::Display for ExternalKeyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(error) => write!(f, "our external key failed: {error}"),
            Self::WrongSignature => f.write_str(
                "our external key's signature does not verify: it is not the certificate's key, \
                 or it signed under another scheme or encoding",
            ),
            Self::EmptySecret => f.write_str("our external key gave an empty shared secret"),
        }
    }
}

impl std::error::Error for ExternalKeyError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Failed(error) => Some(&**error),
            Self::WrongSignature | Self::EmptySecret => None,
        }
    }
}
