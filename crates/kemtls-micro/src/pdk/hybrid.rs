//! ML-KEM-768 and X25519, in that order in keys, ciphertexts and secrets.

use alloc::boxed::Box;

use kemtls_traits::{
    CryptoError, DecapsulationKey, EphemeralKey, Kem, KemSizes, Random, SecretBytes,
};

use super::{
    ml_kem::{self, Share},
    rows::ML_KEM_768,
};
use crate::{
    Error, PrivateKey,
    sponge::SHA3_256,
    symmetric::Wiped,
    x25519::{self, Table},
};

#[derive(Clone, Copy)]
pub(super) enum Hybrid {
    /// The group X25519MLKEM768, whose secrets are joined.
    Group,
    /// The certificate key MLKEM768-X25519, whose secrets are hashed as in X-Wing.
    Certified,
}

impl Hybrid {
    /// `points` are the sender's and the recipient's.
    fn combine(self, ml_kem: &[u8], curve: &[u8], points: [&[u8; 32]; 2]) -> SecretBytes {
        match self {
            Self::Group => SecretBytes::concat(&[ml_kem, curve]),
            Self::Certified => {
                let mut secret = SecretBytes::zeroed(32);
                SHA3_256.hash(&[ml_kem, curve, points[0], points[1], br"\.//^\"], &mut secret);
                secret
            }
        }
    }

    /// Inlined, since ML-KEM below it is the deepest point of the stack.
    #[inline(always)]
    fn receive(
        self,
        key: PrivateKey<'_>,
        ours: [&[u8; 32]; 2],
        ciphertext: &[u8],
    ) -> Result<SecretBytes, CryptoError> {
        let (ciphertext, theirs) =
            ciphertext.split_last_chunk().ok_or(CryptoError::InvalidCiphertext)?;
        self.receive_point(ml_kem::decapsulate(key, ciphertext)?, ours, theirs)
    }

    /// Not inlined, so that its frame and ML-KEM's are never on the stack together.
    #[inline(never)]
    fn receive_point(
        self,
        ml_kem: SecretBytes,
        [scalar, ours]: [&[u8; 32]; 2],
        theirs: &[u8; 32],
    ) -> Result<SecretBytes, CryptoError> {
        let mut curve = Wiped::EMPTY;
        x25519::agree(scalar, theirs, &mut curve.0).or(Err(CryptoError::InvalidCiphertext))?;
        Ok(self.combine(&ml_kem, &curve.0, [theirs, ours]))
    }

    /// `table`, if there is one, is that of the point in `public_key`.
    fn send(
        self,
        (public_key, table): (&[u8], Option<Table<'_>>),
        random: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        let (key, theirs) = public_key.split_last_chunk().ok_or(CryptoError::InvalidPublicKey)?;
        let (ciphertext, ours) =
            ciphertext.split_last_chunk_mut().ok_or(CryptoError::InvalidCiphertext)?;
        let ml_kem = ML_KEM_768.encapsulate(key, random, ciphertext)?;
        self.send_point(ml_kem, (theirs, table), random, ours)
    }

    /// Not inlined, for the same reason.
    #[inline(never)]
    fn send_point(
        self,
        ml_kem: SecretBytes,
        (theirs, table): (&[u8; 32], Option<Table<'_>>),
        random: &mut dyn Random,
        ours: &mut [u8; 32],
    ) -> Result<SecretBytes, CryptoError> {
        let (mut scalar, mut curve) = (Wiped::EMPTY, Wiped::EMPTY);
        random.fill(&mut scalar.0)?;
        *ours = x25519::public_key(&scalar.0);
        match table {
            Some(table) => table.agree(&scalar.0, &mut curve.0),
            None => x25519::agree(&scalar.0, theirs, &mut curve.0),
        }
        .or(Err(CryptoError::InvalidPublicKey))?;
        Ok(self.combine(&ml_kem, &curve.0, [ours, theirs]))
    }
}

impl Kem for Hybrid {
    ml_kem::refuse_stored_keys!();

    fn sizes(&self) -> KemSizes {
        let sizes = ML_KEM_768.sizes();
        KemSizes::new(sizes.public_key + 32, sizes.ciphertext + 32)
    }

    fn generate(&self, random: &mut dyn Random) -> Result<SecretBytes, CryptoError> {
        let (ml_kem, mut scalar) = (ML_KEM_768.generate(random)?, Wiped::<32>::EMPTY);
        random.fill(&mut scalar.0).map(|()| SecretBytes::concat(&[&ml_kem, &scalar.0]))
    }

    fn encapsulate(
        &self,
        public_key: &[u8],
        random: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        self.send((public_key, None), random, ciphertext)
    }

    fn ephemeral(
        &'static self,
        random: &mut dyn Random,
        public_key: &mut [u8],
    ) -> Result<Box<dyn EphemeralKey>, CryptoError> {
        let (key, ours) = public_key.split_last_chunk_mut().ok_or(CryptoError::InvalidPublicKey)?;
        let (ml_kem, scalar) = (ML_KEM_768.share(random, key)?, Wiped::EMPTY);
        // The scalar is drawn in the box, since a move would leave a copy behind.
        let mut share = Box::new(HybridShare { hybrid: *self, ml_kem, scalar, point: [0; 32] });
        random.fill(&mut share.scalar.0)?;
        share.point = x25519::public_key(&share.scalar.0);
        *ours = share.point;
        Ok(share)
    }
}

/// Encapsulates to a server's key, with the table of its point if the device has that.
pub(super) fn encapsulate(
    server_key: &[u8],
    table: Option<Table<'_>>,
    random: &mut dyn Random,
    ciphertext: &mut [u8],
) -> Result<SecretBytes, CryptoError> {
    Hybrid::Certified.send((server_key, table), random, ciphertext)
}

/// The client's own key, where it lies: ML-KEM-768's expanded private key, the X25519 scalar, and its
/// public point.
#[derive(Clone, Copy)]
pub(super) struct HybridKey<'a> {
    ml_kem: PrivateKey<'a>,
    scalar: &'a [u8; 32],
    point: &'a [u8; 32],
}

impl<'a> HybridKey<'a> {
    /// The point is taken as it is stored. If it is not the scalar's, every handshake fails.
    pub(super) fn new(bytes: &'a [u8]) -> Result<Self, Error> {
        let (rest, point) = bytes.split_last_chunk().ok_or(Error::InvalidPrivateKey)?;
        let (ml_kem, scalar) = rest.split_last_chunk().ok_or(Error::InvalidPrivateKey)?;
        Ok(Self { ml_kem: ML_KEM_768.0.private_key(ml_kem)?, scalar, point })
    }

    /// The public key, which does not lie in one piece.
    pub(super) fn public_parts(&self) -> [&'a [u8]; 2] {
        [self.ml_kem.public_key().as_bytes(), self.point]
    }
}

impl DecapsulationKey for HybridKey<'_> {
    /// The ML-KEM half alone. The engine's client never asks for it.
    fn public_key(&self) -> &[u8] {
        self.public_parts()[0]
    }

    fn private_key(&self) -> SecretBytes {
        SecretBytes::concat(&[self.ml_kem.as_bytes(), self.scalar])
    }

    fn decapsulate(&self, ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        Hybrid::Certified.receive(self.ml_kem, [self.scalar, self.point], ciphertext)
    }
}

struct HybridShare {
    hybrid: Hybrid,
    ml_kem: Share,
    scalar: Wiped<32>,
    point: [u8; 32],
}

impl EphemeralKey for HybridShare {
    fn decapsulate(self: Box<Self>, ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        self.hybrid.receive(self.ml_kem.key(), [&self.scalar.0, &self.point], ciphertext)
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec;

    use super::*;

    struct Counter(u8);

    impl Random for Counter {
        fn fill(&mut self, bytes: &mut [u8]) -> Result<(), CryptoError> {
            self.0 += 1;
            bytes.fill(self.0);
            Ok(())
        }
    }

    #[test]
    fn a_device_s_key_and_a_server_s_table_agree_with_the_full_library() {
        let kem = kemtls::ALGORITHMS.kem("MLKEM768-X25519").unwrap().kem;
        let stored = kem.generate(&mut Counter(0)).unwrap();
        let (seed, scalar) = (stored.first_chunk().unwrap(), stored.last_chunk().unwrap());
        let mut bytes = vec![0; ML_KEM_768.0.private_key_len()];
        ML_KEM_768.0.generate_from_seed(seed, &mut bytes).unwrap();
        bytes.extend([*scalar, x25519::public_key(scalar)].as_flattened());
        let key = HybridKey::new(&bytes).unwrap();
        let public_key = key.public_parts().concat();
        let mut ciphertext = vec![0; kem.sizes().ciphertext];
        let sent = kem.encapsulate(&public_key, &mut Counter(2), &mut ciphertext).unwrap();
        assert_eq!(*key.decapsulate(&ciphertext).unwrap(), *sent);

        let table = x25519::table(key.point).unwrap();
        for table in [None, Some(Table::new(key.point, &table).unwrap())] {
            let sent = encapsulate(&public_key, table, &mut Counter(4), &mut ciphertext).unwrap();
            assert_eq!(*kem.decapsulate(&stored, &ciphertext).unwrap(), *sent);
        }

        ciphertext.last_chunk_mut::<32>().unwrap().fill(0);
        assert_eq!(key.decapsulate(&ciphertext).err(), Some(CryptoError::InvalidCiphertext));
    }
}
