//! Stand-ins that hide nothing, and refuse a few values so that failures are reached too.

use std::cell::Cell;

use kemtls_traits::*;

/// Every byte of every digest, and so of a right Finished.
pub(crate) const FILL: u8 = 0x5a;
/// A key or a ciphertext that begins with this is not valid.
const INVALID: u8 = 0xff;

/// Which traffic secret a key came from. It stands in the first byte of the secret, of the key and
/// of each tag.
pub(crate) mod epoch {
    pub(crate) const PLAIN: u8 = 0;
    /// In a tag: whichever key the receiver holds.
    pub(crate) const ANY: u8 = 1;
    pub(crate) const EARLY: u8 = 2;
    pub(crate) const HANDSHAKE: u8 = 3;
    pub(crate) const AUTHENTICATED: u8 = 4;
    pub(crate) const APPLICATION: u8 = 5;
}

thread_local! {
    /// The epoch of the key that last opened a record.
    pub(crate) static OPENED: Cell<Option<u8>> = const { Cell::new(None) };
}

#[derive(Clone, Copy)]
struct Constant(usize);

impl Hash for Constant {
    fn name(&self) -> &'static str {
        if self.0 == 32 { "short" } else { "long" }
    }

    fn output_len(&self) -> usize {
        self.0
    }

    fn hash(&self, _: &[&[u8]]) -> Digest {
        self.current()
    }

    fn start(&self) -> Box<dyn HashState> {
        Box::new(*self)
    }

    fn hmac_key(&self, key: &[u8]) -> Box<dyn HmacKey> {
        Box::new(Labels { len: self.0, epoch: key.first().copied().unwrap_or(FILL) })
    }
}

impl HashState for Constant {
    fn update(&mut self, _: &[u8]) {}

    fn current(&self) -> Digest {
        Digest::new(&[FILL; 48][..self.0])
    }
}

/// An HMAC that shows only which label of the key schedule it was given.
struct Labels {
    len: usize,
    epoch: u8,
}

impl HmacKey for Labels {
    fn sign(&self, parts: &[&[u8]]) -> Digest {
        let mut digest = [FILL; 48];
        // An HkdfLabel starts with two bytes of length, and then the label behind its own length.
        let message = parts.concat();
        let label = message.get(2).and_then(|&len| message.get(3..3 + usize::from(len)));
        digest[0] = match label.and_then(|it| it.strip_prefix(b"tls13 ")).unwrap_or_default() {
            b"c e hs traffic" => epoch::EARLY,
            b"c hs traffic" | b"s hs traffic" => epoch::HANDSHAKE,
            b"c ahs traffic" | b"s ahs traffic" => epoch::AUTHENTICATED,
            b"c ap traffic" | b"s ap traffic" => epoch::APPLICATION,
            b"key" | b"traffic upd" => self.epoch,
            _ => FILL,
        };
        Digest::new(&digest[..self.len])
    }
}

struct Clear(u8);

impl Aead for Clear {
    fn key_len(&self) -> usize {
        16
    }

    fn key(&self, key: &[u8]) -> Result<Box<dyn AeadKey>, CryptoError> {
        Ok(Box::new(Self(key[0])))
    }
}

impl AeadKey for Clear {
    fn seal(&self, _: &[u8; 12], _: &[u8], buffer: &mut [u8]) -> Result<(), CryptoError> {
        let tag = buffer.last_chunk_mut::<TAG_LEN>().unwrap();
        *tag = [0; TAG_LEN];
        tag[0] = self.0;
        Ok(())
    }

    fn open(&self, _: &[u8; 12], _: &[u8], buffer: &mut [u8]) -> Result<(), CryptoError> {
        if ![epoch::ANY, self.0].contains(&buffer[buffer.len() - TAG_LEN]) {
            return Err(CryptoError::BadTag);
        }
        OPENED.set(Some(self.0));
        Ok(())
    }
}

/// A KEM, its keys, and a signature that is the public key itself.
pub(crate) struct Open(usize);

pub(crate) const KEY: [u8; 4] = [7; 4];
pub(crate) static KEYS: Open = Open(KEY.len());

fn secret(bytes: &[u8], len: usize, refusal: CryptoError) -> Result<SecretBytes, CryptoError> {
    if bytes.len() != len || bytes[0] == INVALID { Err(refusal) } else { Ok(KEY[..].into()) }
}

impl Kem for Open {
    fn sizes(&self) -> KemSizes {
        KemSizes::new(self.0, KEY.len())
    }

    fn generate(&self, _: &mut dyn Random) -> Result<SecretBytes, CryptoError> {
        Ok(KEY[..].into())
    }

    fn public_key(&self, _: &[u8]) -> Result<Vec<u8>, CryptoError> {
        Ok(vec![KEY[0]; self.0])
    }

    fn encapsulate(
        &self,
        public_key: &[u8],
        _: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        ciphertext.copy_from_slice(&KEY);
        secret(public_key, self.0, CryptoError::InvalidPublicKey)
    }

    fn decapsulate(&self, _: &[u8], ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        DecapsulationKey::decapsulate(self, ciphertext)
    }

    fn ephemeral(
        &'static self,
        _: &mut dyn Random,
        public_key: &mut [u8],
    ) -> Result<Box<dyn EphemeralKey>, CryptoError> {
        public_key.fill(KEY[0]);
        Ok(Box::new(Self(self.0)))
    }
}

impl EphemeralKey for Open {
    fn decapsulate(self: Box<Self>, ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        DecapsulationKey::decapsulate(&*self, ciphertext)
    }

    fn into_classical_half(self: Box<Self>) -> Option<Box<dyn EphemeralKey>> {
        Some(self)
    }
}

impl DecapsulationKey for Open {
    fn public_key(&self) -> &[u8] {
        &KEY
    }

    fn private_key(&self) -> SecretBytes {
        KEY[..].into()
    }

    fn decapsulate(&self, ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        secret(ciphertext, KEY.len(), CryptoError::InvalidCiphertext)
    }
}

impl EncapsulationKey for Open {
    fn encapsulate(
        &self,
        random: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        Kem::encapsulate(self, &KEY, random, ciphertext)
    }
}

impl Signer for Open {
    fn generate(&self, _: &mut dyn Random) -> Result<SecretBytes, CryptoError> {
        Ok(KEY[..].into())
    }

    fn load_private(&self, _: &[u8]) -> Result<Box<dyn SigningKey>, CryptoError> {
        Ok(Box::new(Self(self.0)))
    }
}

impl SigningKey for Open {
    fn public_key(&self) -> &[u8] {
        &KEY
    }

    fn private_key(&self) -> SecretBytes {
        KEY[..].into()
    }

    fn sign(
        &self,
        _: &SignatureScheme,
        _: &[u8],
        _: &mut dyn Random,
    ) -> Result<Vec<u8>, CryptoError> {
        Ok(KEY.into())
    }
}

impl Verifier for Open {
    fn verify(&self, public_key: &[u8], _: &[u8], signature: &[u8]) -> Result<(), CryptoError> {
        if public_key == signature { Ok(()) } else { Err(CryptoError::BadSignature) }
    }
}

impl Random for &Open {
    fn fill(&mut self, bytes: &mut [u8]) -> Result<(), CryptoError> {
        bytes.fill(9);
        Ok(())
    }
}

const fn info(name: &'static str, family: Family) -> Info {
    Info::new(name, family, 1, Status::Experimental)
}

static HYBRID: Group =
    Group::new(info("hybrid", Family::Hybrid), 0x11ec, &Open(8)).with_classical_half(0x1d, 4);
pub(crate) static CLASSICAL: Group = Group::new(info("curve", Family::Classical), 0x1d, &KEYS);
static SLOW: Group =
    Group::new(info("slow", Family::PostQuantum), 0x201, &KEYS).with_slow_decapsulation();
pub(crate) static GROUPS: [&[&Group]; 3] = [&[&HYBRID, &CLASSICAL, &SLOW], &[&CLASSICAL], &[&SLOW]];

pub(crate) static KEM: KemAlgorithm =
    KemAlgorithm::new(info("kem", Family::PostQuantum), 0xfe01, "1.1", &KEYS);
/// As Classic McEliece does, it raises the limit of a Certificate.
pub(crate) static LARGE: KemAlgorithm =
    KemAlgorithm::new(info("large", Family::PostQuantum), 0xfe02, "1.2", &Open(1 << 16));
static KEMS: [&KemAlgorithm; 2] = [&KEM, &LARGE];

static SCHEMES: [SignatureScheme; 2] = [
    SignatureScheme::new("signature", 0x804, "1.3", &KEYS),
    SignatureScheme::new("old signature", 0x401, "1.4", &KEYS).certificates_only(),
];
pub(crate) static SIGNATURE: SignatureAlgorithm =
    SignatureAlgorithm::new(info("signature", Family::Classical), "1.3", 4, 4, &SCHEMES, &KEYS);
static SIGNATURES: [&SignatureAlgorithm; 1] = [&SIGNATURE];

/// A key wears out after three records, so that updates fall due.
pub static SUITES: [&CipherSuite; 2] = [
    &CipherSuite::new("short", 0x1301, &Constant(32), &Clear(0), 3),
    &CipherSuite::new("long", 0x1302, &Constant(48), &Clear(0), u64::MAX),
];

pub(crate) fn table(groups: usize, large_kem: bool, long_hash: bool) -> Algorithms {
    let (kems, suites) = (&KEMS[..=large_kem.into()], &SUITES[long_hash.into()..]);
    Algorithms::new(GROUPS[groups], kems, &SIGNATURES, suites, &Constant(32))
}
