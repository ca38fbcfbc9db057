//! Signatures: the traits that an algorithm implements, and its rows.

use alloc::{boxed::Box, vec::Vec};

use crate::{CryptoError, Info, Random, SecretBytes, info::named_row};

/// Makes and loads one kind of signing key. A private key is in its stored form: the content of
/// PKCS#8's `privateKey`.
pub trait Signer: Sync {
    /// Makes a private key.
    fn generate(&self, random: &mut dyn Random) -> Result<SecretBytes, CryptoError>;

    /// Checks a private key and prepares it for many signatures.
    fn load_private(&self, private_key: &[u8]) -> Result<Box<dyn SigningKey>, CryptoError>;
}

/// A private signing key, ready for use from any thread.
pub trait SigningKey: Send + Sync {
    /// The matching public key, as the BIT STRING of a SubjectPublicKeyInfo holds it.
    fn public_key(&self) -> &[u8];

    /// The form in which to store the key: its seed, where that is known.
    fn private_key(&self) -> SecretBytes;

    /// Signs under `scheme`, one of this key's schemes that may sign a handshake. An
    /// implementation may draw from its library's own secure generator instead of `random`.
    fn sign(
        &self,
        scheme: &SignatureScheme,
        message: &[u8],
        random: &mut dyn Random,
    ) -> Result<Vec<u8>, CryptoError>;
}

/// Checks the signatures of one scheme. No input may make it panic.
pub trait Verifier: Sync {
    /// Succeeds if `signature` is by `public_key` over `message`.
    fn verify(
        &self,
        public_key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), CryptoError>;

    /// Prepares a key that will check many signatures, if that makes each of them cheaper.
    fn prepare(&'static self, _public_key: &[u8]) -> Option<Box<dyn VerifyingKey>> {
        None
    }
}

/// A public key from [`Verifier::prepare`]. It accepts just the signatures that its verifier does.
pub trait VerifyingKey: Send + Sync {
    /// Succeeds if `signature` is by this key over `message`.
    fn verify(&self, message: &[u8], signature: &[u8]) -> Result<(), CryptoError>;
}

/// A kind of signing key, with the schemes under which it signs.
#[non_exhaustive]
pub struct SignatureAlgorithm {
    /// Names and standing.
    pub info: Info,
    /// The key's OID, dotted.
    pub oid: &'static str,
    /// The DER of the key's parameters (a curve's OID, or NULL); empty when they are absent.
    pub parameters: &'static [u8],
    /// The length of a generated public key.
    pub public_key_len: usize,
    /// The greatest length of a generated key's signature.
    pub signature_len: usize,
    /// Its schemes, preferred first. The first signs certificates.
    pub schemes: &'static [SignatureScheme],
    /// Makes and loads keys.
    pub signer: &'static dyn Signer,
}

impl SignatureAlgorithm {
    /// A row whose keys have no parameters.
    pub const fn new(
        info: Info,
        oid: &'static str,
        public_key_len: usize,
        signature_len: usize,
        schemes: &'static [SignatureScheme],
        signer: &'static dyn Signer,
    ) -> Self {
        Self { info, oid, parameters: &[], public_key_len, signature_len, schemes, signer }
    }

    /// Sets the key's parameters.
    pub const fn with_parameters(mut self, parameters: &'static [u8]) -> Self {
        self.parameters = parameters;
        self
    }
}

/// One way in which a kind of key signs: for most keys the only one, for RSA and ECDSA a choice
/// of hash and padding.
#[non_exhaustive]
pub struct SignatureScheme {
    /// The name that output uses.
    pub name: &'static str,
    /// Its number in `signature_algorithms` and `signature_algorithms_cert`.
    pub code: u16,
    /// The OID of such a signature on a certificate, dotted.
    pub oid: &'static str,
    /// The DER of that signature's parameters; empty when they are absent.
    pub parameters: &'static [u8],
    /// False for schemes that TLS 1.3 allows on certificates but not in CertificateVerify.
    pub signs_handshakes: bool,
    /// The implementation.
    pub verifier: &'static dyn Verifier,
}

impl SignatureScheme {
    /// A scheme without parameters, for handshakes and certificates.
    pub const fn new(
        name: &'static str,
        code: u16,
        oid: &'static str,
        verifier: &'static dyn Verifier,
    ) -> Self {
        Self { name, code, oid, parameters: &[], signs_handshakes: true, verifier }
    }

    /// Sets the signature's parameters.
    pub const fn with_parameters(mut self, parameters: &'static [u8]) -> Self {
        self.parameters = parameters;
        self
    }

    /// Keeps the scheme out of CertificateVerify.
    pub const fn certificates_only(mut self) -> Self {
        self.signs_handshakes = false;
        self
    }
}

named_row!(SignatureAlgorithm, info.name);
named_row!(SignatureScheme, name);
