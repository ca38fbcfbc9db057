//! Key encapsulation: the traits that a KEM implements, and its rows as a certificate's key and
//! as a key exchange group.

use alloc::{boxed::Box, vec::Vec};
use core::any::Any;

use crate::{Cost, CryptoError, Info, Random, SecretBytes, info::named_row};

/// A key encapsulation mechanism, for certificates and for key exchange. Diffie-Hellman fits
/// too: its ciphertext is an ephemeral public key.
///
/// The five required methods are all that a KEM needs. The provided ones let it keep keys in an
/// expanded form. A private key is in its stored form: the content of PKCS#8's `privateKey`.
///
/// Every method must check its input, and none may panic on it. An implementation may draw from
/// its library's own secure generator instead of `random`.
pub trait Kem: Sync + 'static {
    /// The lengths of public keys and ciphertexts.
    fn sizes(&self) -> KemSizes;

    /// Makes a private key.
    fn generate(&self, random: &mut dyn Random) -> Result<SecretBytes, CryptoError>;

    /// Checks a private key and gives its public key.
    fn public_key(&self, private_key: &[u8]) -> Result<Vec<u8>, CryptoError>;

    /// Fills `ciphertext`, which has the length in [`Kem::sizes`], and gives the shared secret.
    fn encapsulate(
        &self,
        public_key: &[u8],
        random: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError>;

    /// As [`Kem::encapsulate`], and may do other pending work at the same time. Ignore a value whose
    /// type you do not know.
    ///
    /// A PDK server answers a key share and decapsulates with its own key in one step. Where both
    /// hold the same operation, such as an X25519 multiplication, vector code can do the two for
    /// little more than the cost of one. So the engine passes the value from
    /// [`DecapsulationKey::begin_decapsulation`] through here, and on to
    /// [`DecapsulationKey::finish_decapsulation`]. Otherwise it passes the transcript's hashing,
    /// from [`HashState::update_beside`](crate::HashState::update_beside).
    fn encapsulate_beside(
        &self,
        public_key: &[u8],
        random: &mut dyn Random,
        ciphertext: &mut [u8],
        _pending: &mut dyn Any,
    ) -> Result<SecretBytes, CryptoError> {
        self.encapsulate(public_key, random, ciphertext)
    }

    /// Recovers the shared secret.
    fn decapsulate(
        &self,
        private_key: &[u8],
        ciphertext: &[u8],
    ) -> Result<SecretBytes, CryptoError>;

    /// Checks a private key and prepares it for many decapsulations.
    fn load_private(
        &'static self,
        private_key: &[u8],
    ) -> Result<Box<dyn DecapsulationKey>, CryptoError> {
        let public = self.public_key(private_key)?;
        Ok(Box::new(PlainPrivateKey { kem: self, private: private_key.into(), public }))
    }

    /// Prepares a public key for many encapsulations.
    fn load_public(
        &'static self,
        public_key: &[u8],
    ) -> Result<Box<dyn EncapsulationKey>, CryptoError> {
        if public_key.len() != self.sizes().public_key {
            return Err(CryptoError::InvalidPublicKey);
        }
        Ok(Box::new(PlainPublicKey { kem: self, public: public_key.to_vec() }))
    }

    /// Makes a key for one decapsulation, and fills `public_key`, which has the length in
    /// [`Kem::sizes`].
    fn ephemeral(
        &'static self,
        random: &mut dyn Random,
        public_key: &mut [u8],
    ) -> Result<Box<dyn EphemeralKey>, CryptoError> {
        let private = self.generate(random)?;
        let public = self.public_key(&private)?;
        if public.len() != public_key.len() {
            return Err(CryptoError::Failed("the KEM's public key does not have its stated size"));
        }
        public_key.copy_from_slice(&public);
        Ok(Box::new(PlainPrivateKey { kem: self, private, public: Vec::new() }))
    }
}

/// A long-term private key, ready for use from any thread.
pub trait DecapsulationKey: Send + Sync {
    /// The matching public key.
    fn public_key(&self) -> &[u8];

    /// The form in which to store the key: its seed, where that is known.
    fn private_key(&self) -> SecretBytes;

    /// Recovers the shared secret.
    fn decapsulate(&self, ciphertext: &[u8]) -> Result<SecretBytes, CryptoError>;

    /// The part of a decapsulation that [`Kem::encapsulate_beside`] can do more cheaply, if there
    /// is one. The value holds a secret, so give it a private type that wipes itself.
    fn begin_decapsulation(&self, _ciphertext: &[u8]) -> Option<Box<dyn Any>> {
        None
    }

    /// As [`DecapsulationKey::decapsulate`], without repeating what was done in `pending`. That is
    /// the value from [`begin_decapsulation`](Self::begin_decapsulation) for the same ciphertext,
    /// whether or not it was worked on, or else other work as for [`Kem::encapsulate_beside`].
    fn finish_decapsulation(
        &self,
        ciphertext: &[u8],
        _pending: &mut dyn Any,
    ) -> Result<SecretBytes, CryptoError> {
        self.decapsulate(ciphertext)
    }
}

/// A long-term public key, ready for use from any thread.
pub trait EncapsulationKey: Send + Sync {
    /// As [`Kem::encapsulate`].
    fn encapsulate(
        &self,
        random: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError>;
}

/// The private half of a key share. Using it consumes it.
pub trait EphemeralKey: Send + Sync {
    /// Recovers the shared secret.
    fn decapsulate(self: Box<Self>, ciphertext: &[u8]) -> Result<SecretBytes, CryptoError>;

    /// As [`EphemeralKey::decapsulate`], with other work as for [`Kem::encapsulate_beside`].
    fn decapsulate_beside(
        self: Box<Self>,
        ciphertext: &[u8],
        _pending: &mut dyn Any,
    ) -> Result<SecretBytes, CryptoError> {
        self.decapsulate(ciphertext)
    }

    /// For a hybrid, its classical half alone, as a key of [`Group::classical_half`].
    fn into_classical_half(self: Box<Self>) -> Option<Box<dyn EphemeralKey>> {
        None
    }
}

/// A KEM's lengths on the wire, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KemSizes {
    /// The length of a public key.
    pub public_key: usize,
    /// The length of a ciphertext.
    pub ciphertext: usize,
}

impl KemSizes {
    /// The two lengths.
    pub const fn new(public_key: usize, ciphertext: usize) -> Self {
        Self { public_key, ciphertext }
    }

    /// Whether a public key is past the 65,535 bytes of a key share, as Classic McEliece's are.
    pub const fn exceeds_key_share(&self) -> bool {
        self.public_key > 0xffff
    }
}

/// A KEM as the key of a certificate.
#[non_exhaustive]
pub struct KemAlgorithm {
    /// Names and standing.
    pub info: Info,
    /// Its number in `signature_algorithms`.
    pub scheme: u16,
    /// HPKE's `kem_id`.
    pub hpke_id: u16,
    /// The key's OID, dotted. Its parameters are absent.
    pub oid: &'static str,
    /// Other OIDs under which the same keys are read.
    pub other_forms: &'static [KeyForm],
    /// Whether certificates say keyAgreement, where KEMs otherwise say keyEncipherment.
    pub key_agreement: bool,
    /// The implementation.
    pub kem: &'static dyn Kem,
}

impl KemAlgorithm {
    /// A row whose HPKE `kem_id` equals its scheme.
    pub const fn new(info: Info, scheme: u16, oid: &'static str, kem: &'static dyn Kem) -> Self {
        Self { info, scheme, hpke_id: scheme, oid, other_forms: &[], key_agreement: false, kem }
    }

    /// Sets HPKE's `kem_id`.
    pub const fn with_hpke_id(mut self, hpke_id: u16) -> Self {
        self.hpke_id = hpke_id;
        self
    }

    /// Sets the other OIDs under which keys are read.
    pub const fn with_other_forms(mut self, other_forms: &'static [KeyForm]) -> Self {
        self.other_forms = other_forms;
        self
    }

    /// Marks keys as being for keyAgreement.
    pub const fn with_key_agreement(mut self) -> Self {
        self.key_agreement = true;
        self
    }

    /// The OID under which a private key in its stored form is written: the row's own, unless a
    /// [`KeyForm::private_only`] form takes it.
    pub fn private_key_oid(&self, stored: &[u8]) -> &'static str {
        let mut forms = self.other_forms.iter().filter(|form| form.private_only);
        forms.find(|form| (form.import)(stored).is_ok()).map_or(self.oid, |form| form.oid)
    }
}

/// A second OID for a KEM's keys. Public keys are the same under it; private keys may differ.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct KeyForm {
    /// The OID, dotted.
    pub oid: &'static str,
    /// Turns a private key stored under this OID into the KEM's own stored form.
    pub import: fn(&[u8]) -> Result<SecretBytes, CryptoError>,
    /// Whether the OID names only private keys, which the row's own OID cannot hold. `import` then
    /// leaves such a key as it is, and refuses every other.
    pub private_only: bool,
}

impl KeyForm {
    /// The OID and its conversion.
    pub const fn new(
        oid: &'static str,
        import: fn(&[u8]) -> Result<SecretBytes, CryptoError>,
    ) -> Self {
        Self { oid, import, private_only: false }
    }

    /// Sets [`KeyForm::private_only`].
    pub const fn for_private_keys_only(mut self) -> Self {
        self.private_only = true;
        self
    }
}

/// A KEM as a key exchange group.
#[non_exhaustive]
pub struct Group {
    /// Names and standing.
    pub info: Info,
    /// Its number in `supported_groups`.
    pub code: u16,
    /// For a hybrid whose keys have [`EphemeralKey::into_classical_half`]: that half's group
    /// number, and where its public key starts in the share. One key then serves both shares
    /// of a ClientHello, of which the server uses one.
    pub classical_half: Option<(u16, usize)>,
    /// Whether decapsulation takes a millisecond or so. A server that has no chain to send then
    /// spends a packet on sending its ServerHello ahead, so that both sides compute at once.
    pub slow_decapsulation: bool,
    /// The implementation.
    pub kem: &'static dyn Kem,
}

impl Group {
    /// A row.
    pub const fn new(info: Info, code: u16, kem: &'static dyn Kem) -> Self {
        Self { info, code, classical_half: None, slow_decapsulation: false, kem }
    }

    /// Sets [`Group::classical_half`].
    pub const fn with_classical_half(mut self, code: u16, offset: usize) -> Self {
        self.classical_half = Some((code, offset));
        self
    }

    /// Sets [`Group::slow_decapsulation`], and with it [`Cost::Slow`].
    pub const fn with_slow_decapsulation(mut self) -> Self {
        self.info.cost = Cost::Slow;
        self.slow_decapsulation = true;
        self
    }
}

named_row!(KemAlgorithm, info.name);
named_row!(Group, info.name);

struct PlainPrivateKey<K: ?Sized + 'static> {
    kem: &'static K,
    private: SecretBytes,
    public: Vec<u8>,
}

impl<K: Kem + ?Sized> DecapsulationKey for PlainPrivateKey<K> {
    fn public_key(&self) -> &[u8] {
        &self.public
    }

    fn private_key(&self) -> SecretBytes {
        self.private.clone()
    }

    fn decapsulate(&self, ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        self.kem.decapsulate(&self.private, ciphertext)
    }
}

impl<K: Kem + ?Sized> EphemeralKey for PlainPrivateKey<K> {
    fn decapsulate(self: Box<Self>, ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        self.kem.decapsulate(&self.private, ciphertext)
    }
}

struct PlainPublicKey<K: ?Sized + 'static> {
    kem: &'static K,
    public: Vec<u8>,
}

impl<K: Kem + ?Sized> EncapsulationKey for PlainPublicKey<K> {
    fn encapsulate(
        &self,
        random: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        self.kem.encapsulate(&self.public, random, ciphertext)
    }
}
