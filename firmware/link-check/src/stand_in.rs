//! Stand-ins for the algorithms, the heap and the I/O. **They compute nothing.** They only hide
//! their answers from the compiler, which must then keep all of the engine that uses them.

use alloc::{boxed::Box, vec::Vec};
use core::{
    alloc::{GlobalAlloc, Layout},
    hint::black_box,
    ptr,
};

use kemtls_proto::{Error, Output};
use kemtls_traits::{
    Aead, AeadKey, Algorithms, CipherSuite, CryptoError, DecapsulationKey, Digest,
    EncapsulationKey, Family, Group, Hash, HashState, HmacKey, Info, Kem, KemAlgorithm, KemSizes,
    Random, SecretBytes, Status,
};

const NAME: &str = "stand-in";
const INFO: Info = Info::new(NAME, Family::PostQuantum, 0, Status::Experimental);

pub static KEM: KemAlgorithm = KemAlgorithm::new(INFO, 0, "", &StandIn);
static GROUP: Group = Group::new(INFO, 0, &StandIn);
static SUITE: CipherSuite = CipherSuite::new(NAME, 0, &StandIn, &StandIn, u64::MAX);

#[derive(Clone)]
pub struct StandIn;

pub fn algorithms() -> Algorithms {
    static TABLE: Algorithms = Algorithms::new(&[&GROUP], &[&KEM], &[], &[&SUITE], &StandIn);
    TABLE.clone()
}

/// To the compiler, this reads `input` and may give any value.
pub fn answer<T>(input: impl Sized, value: T) -> T {
    black_box(input);
    black_box(value)
}

/// To the compiler, any bytes of any length.
pub fn buffer() -> &'static mut [u8] {
    black_box(&mut [])
}

fn failure<T>(input: impl Sized) -> Result<T, CryptoError> {
    answer(input, Err(CryptoError::Failed(NAME)))
}

fn digest(input: impl Sized) -> Digest {
    answer(input, Digest::new(buffer()))
}

// SAFETY: it gives only null, which is how an allocator refuses.
unsafe impl GlobalAlloc for StandIn {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        answer(layout, ptr::null_mut())
    }

    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        black_box(block);
    }
}

impl Output for StandIn {
    fn append(&mut self, len: usize) -> Result<&mut [u8], Error> {
        answer(len, Err(Error::OutputFailed))
    }
}

impl Random for StandIn {
    fn fill(&mut self, bytes: &mut [u8]) -> Result<(), CryptoError> {
        failure(bytes)
    }
}

impl Kem for StandIn {
    fn sizes(&self) -> KemSizes {
        black_box(KemSizes::new(0, 0))
    }

    fn generate(&self, random: &mut dyn Random) -> Result<SecretBytes, CryptoError> {
        failure(random)
    }

    fn public_key(&self, private_key: &[u8]) -> Result<Vec<u8>, CryptoError> {
        failure(private_key)
    }

    fn encapsulate(
        &self,
        public_key: &[u8],
        random: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        failure((public_key, random, ciphertext))
    }

    fn decapsulate(&self, key: &[u8], ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        failure((key, ciphertext))
    }
}

impl EncapsulationKey for StandIn {
    fn encapsulate(
        &self,
        random: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        failure((random, ciphertext))
    }
}

impl DecapsulationKey for StandIn {
    fn public_key(&self) -> &[u8] {
        buffer()
    }

    fn private_key(&self) -> SecretBytes {
        black_box(Vec::new().into())
    }

    fn decapsulate(&self, ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        failure(ciphertext)
    }
}

impl Hash for StandIn {
    fn name(&self) -> &'static str {
        NAME
    }

    fn output_len(&self) -> usize {
        black_box(0)
    }

    fn hash(&self, parts: &[&[u8]]) -> Digest {
        digest(parts)
    }

    fn start(&self) -> Box<dyn HashState> {
        black_box(Box::new(StandIn))
    }

    fn hmac_key(&self, key: &[u8]) -> Box<dyn HmacKey> {
        answer(key, Box::new(StandIn))
    }
}

impl HashState for StandIn {
    fn update(&mut self, data: &[u8]) {
        black_box(data);
    }

    fn current(&self) -> Digest {
        digest(())
    }
}

impl HmacKey for StandIn {
    fn sign(&self, parts: &[&[u8]]) -> Digest {
        digest(parts)
    }
}

impl Aead for StandIn {
    fn key_len(&self) -> usize {
        black_box(0)
    }

    fn key(&self, key: &[u8]) -> Result<Box<dyn AeadKey>, CryptoError> {
        answer(key, Ok(Box::new(StandIn)))
    }
}

impl AeadKey for StandIn {
    fn seal(&self, nonce: &[u8; 12], aad: &[u8], buffer: &mut [u8]) -> Result<(), CryptoError> {
        failure((nonce, aad, buffer))
    }

    fn open(&self, nonce: &[u8; 12], aad: &[u8], buffer: &mut [u8]) -> Result<(), CryptoError> {
        failure((nonce, aad, buffer))
    }
}
