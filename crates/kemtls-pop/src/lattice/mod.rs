//! The two KEMs, as the proof sees them: a linear map on a short vector.

mod frodo;
mod ml_kem;

use kemtls_simd::{Function, Kernel, LANES, Sponge, Stream};

use crate::{
    pack::{pack, packed_len, unpack},
    secret::Buffer,
};

pub(crate) const ML_KEM_Q: u16 = 3329;

/// The same entry of eight vectors.
pub(crate) type Lanes = [u16; LANES];

#[derive(Clone, Copy)]
pub(crate) enum Family {
    MlKem,
    /// With the table of its error distribution.
    Frodo(&'static [u16]),
}

pub(crate) struct Lattice {
    pub(crate) family: Family,
    /// L: the security level in bytes.
    pub(crate) seed_len: usize,
    /// ML-KEM's rank k, or FrodoKEM's dimension n.
    size: usize,
    /// w: the bits of an element of Z_q.
    pub(crate) bits: usize,
    /// β: honest values lie within ±β.
    pub(crate) bound: u16,
    /// M: the values committed to. A test derives it from the bound in `docs/possession.md`.
    pub(crate) committed: usize,
}

pub(crate) static ML_KEM_512: Lattice = Lattice::new(Family::MlKem, 16, 2, 12, 3, 1414);
pub(crate) static ML_KEM_768: Lattice = Lattice::new(Family::MlKem, 24, 3, 12, 2, 2027);
pub(crate) static ML_KEM_1024: Lattice = Lattice::new(Family::MlKem, 32, 4, 12, 2, 2703);
pub(crate) static FRODO_640: Lattice = Lattice::new(frodo::ERRORS_640, 16, 640, 15, 12, 14489);
pub(crate) static FRODO_976: Lattice = Lattice::new(frodo::ERRORS_976, 24, 976, 16, 10, 20792);
pub(crate) static FRODO_1344: Lattice = Lattice::new(frodo::ERRORS_1344, 32, 1344, 16, 6, 27276);

impl Lattice {
    const fn new(
        family: Family,
        seed_len: usize,
        size: usize,
        bits: usize,
        bound: u16,
        committed: usize,
    ) -> Self {
        Self { family, seed_len, size, bits, bound, committed }
    }

    /// The number of entries in the secret. The error and the public key have as many.
    pub(crate) fn rows(&self) -> usize {
        self.size * self.either(256, 8)
    }

    /// σ: the values in a key.
    pub(crate) fn values(&self) -> usize {
        2 * self.rows()
    }

    /// M - σ: the values that a proof opens.
    pub(crate) fn opened_count(&self) -> usize {
        self.committed - self.values()
    }

    /// u: the bits of an opened value.
    pub(crate) fn opened_bits(&self) -> usize {
        (2 * self.bound).ilog2() as usize + 1
    }

    pub(crate) fn rho_len(&self) -> usize {
        self.either(32, 16)
    }

    pub(crate) fn rejection_len(&self) -> usize {
        self.either(32, self.seed_len)
    }

    pub(crate) fn public_key_len(&self) -> usize {
        packed_len(self.bits, self.rows()) + self.rho_len()
    }

    pub(crate) fn private_key_len(&self) -> usize {
        packed_len(self.either(12, 16), self.rows())
            + self.public_key_len()
            + 2 * self.rejection_len()
    }

    pub(crate) fn shake(&self) -> Function {
        if self.seed_len == 16 { Function::SHAKE128 } else { Function::SHAKE256 }
    }

    pub(crate) fn ring(&self) -> Ring {
        self.either(Ring::ML_KEM, Ring { q: (1u32 << self.bits) as u16, reciprocal: 0 })
    }

    /// M values of the KEM's own distribution, as elements of Z_q.
    pub(crate) fn small(&self, mut stream: Stream) -> Buffer<u16> {
        let (ring, eta) = (self.ring(), usize::from(self.bound));
        let bits = self.either(2 * eta, 16);
        let mut bytes = Buffer::zeroed(packed_len(bits, self.committed));
        stream.fill(&mut bytes);
        let mut values = Buffer::zeroed(self.committed);
        for (value, draw) in values.iter_mut().zip(unpack(bits, &bytes, self.committed)) {
            let signed = match self.family {
                Family::MlKem => ml_kem::binomial(eta, draw),
                Family::Frodo(table) => frodo::gaussian(table, draw),
            };
            *value = ring.add(signed, ring.q);
        }
        values
    }

    /// The public key and the expanded private key, from lane 0 of what [`KeyMap::apply`] left.
    pub(crate) fn encode_keys(
        &self,
        kernel: Kernel,
        mapped: &[Lanes],
        rho: &[u8],
        rejection: &[u8],
    ) -> (Vec<u8>, Buffer<u8>) {
        let mut entries = Buffer::zeroed(mapped.len());
        entries.iter_mut().zip(mapped).for_each(|(entry, lanes)| *entry = lanes[0]);
        let (secret, image) = entries.split_at_mut(self.rows());

        let mut packed = vec![0; packed_len(self.bits, self.rows())];
        if let Family::Frodo(_) = self.family {
            frodo::reverse_entries(self.bits, image);
            frodo::extend_signs(self.bits, secret);
        }
        pack(self.bits, image, &mut packed);
        let public_key = match self.family {
            Family::MlKem => [&packed, rho].concat(),
            Family::Frodo(_) => [rho, &frodo::reverse_bytes(&packed)].concat(),
        };

        let mut hash = vec![0; self.rejection_len()];
        let mut sponge = Sponge::new(kernel, self.either(Function::SHA3_256, self.shake()));
        sponge.absorb(&public_key);
        sponge.finish().fill(&mut hash);
        let mut packed = Buffer::zeroed(packed_len(self.either(12, 16), self.rows()));
        pack(self.either(12, 16), secret, &mut packed);
        let private_key = match self.family {
            Family::MlKem => Buffer::concat(&[&packed, &public_key, &hash, rejection]),
            Family::Frodo(_) => Buffer::concat(&[rejection, &public_key, &packed, &hash]),
        };
        (public_key, private_key)
    }

    /// The image b and ρ, unless an entry is not below q. The key has the right length.
    pub(crate) fn decode_public_key<'a>(&self, key: &'a [u8]) -> Option<(Vec<u16>, &'a [u8])> {
        match self.family {
            Family::MlKem => {
                let (packed, rho) = key.split_at(key.len() - self.rho_len());
                let image: Vec<_> = unpack(self.bits, packed, self.rows()).collect();
                image.iter().all(|&entry| entry < ML_KEM_Q).then_some((image, rho))
            }
            Family::Frodo(_) => {
                let (rho, packed) = key.split_at(self.rho_len());
                let mut image: Vec<_> =
                    unpack(self.bits, &frodo::reverse_bytes(packed), self.rows()).collect();
                frodo::reverse_entries(self.bits, &mut image);
                Some((image, rho))
            }
        }
    }

    fn either<T>(&self, ml_kem: T, frodo: T) -> T {
        match self.family {
            Family::MlKem => ml_kem,
            Family::Frodo(_) => frodo,
        }
    }
}

/// F: from a secret and an error to the public key, for one public matrix.
pub(crate) enum KeyMap {
    MlKem(ml_kem::Matrix),
    Frodo(frodo::Matrix),
}

impl KeyMap {
    pub(crate) fn new(lattice: &Lattice, kernel: Kernel, rho: &[u8]) -> Self {
        match lattice.family {
            Family::MlKem => Self::MlKem(ml_kem::Matrix::expand(kernel, lattice.size, rho)),
            Family::Frodo(_) => Self::Frodo(frodo::Matrix::expand(kernel, lattice, rho)),
        }
    }

    /// Replaces the error, which is the second half of `values`, by the image. The first half is
    /// left as the private key holds it. Entries are reduced before and after.
    pub(crate) fn apply(&self, values: &mut [Lanes]) {
        let (secret, error) = values.split_at_mut(values.len() / 2);
        match self {
            Self::MlKem(matrix) => matrix.apply(secret, error),
            Self::Frodo(matrix) => matrix.apply(secret, error),
        }
    }
}

/// Z_q in 16 bits, without a branch or a division. For q = 2^16, `q` is 0.
#[derive(Clone, Copy)]
pub(crate) struct Ring {
    q: u16,
    /// 2^16 / q, or 0 where every 16-bit number is below 2q.
    pub(crate) reciprocal: u16,
}

impl Ring {
    pub(crate) const ML_KEM: Self = Self { q: ML_KEM_Q, reciprocal: 19 };

    #[inline(always)]
    pub(crate) fn reduce(self, x: u16) -> u16 {
        self.reduce_once(x - multiply_high(x, self.reciprocal) * self.q)
    }

    #[inline(always)]
    pub(crate) fn add(self, a: u16, b: u16) -> u16 {
        self.reduce(a.wrapping_add(b))
    }

    /// `b` is reduced.
    #[inline(always)]
    pub(crate) fn sub(self, a: u16, b: u16) -> u16 {
        self.add(a, self.q.wrapping_sub(b))
    }

    /// `x` is below 2q.
    #[inline(always)]
    fn reduce_once(self, x: u16) -> u16 {
        let less = x.wrapping_sub(self.q);
        less.wrapping_add(self.q & (less as i16 >> 15) as u16)
    }
}

#[inline(always)]
pub(crate) fn multiply_high(a: u16, b: u16) -> u16 {
    ((u32::from(a) * u32::from(b)) >> 16) as u16
}
