//! The benchmark's entry points for RustCrypto's crate ml-kem.

// The crate prefers seeds, but expanding one for each decapsulation would be more work than the
// others do.
#![allow(deprecated)]

use ml_kem::{
    Decapsulate, DecapsulationKey, EncapsulationKey, ExpandedKeyEncoding, KeyExport,
    array::{Array, ArraySize},
};

fn start<Len: ArraySize>(bytes: &[u8]) -> Option<&Array<u8, Len>> {
    bytes.get(..Len::USIZE)?.try_into().ok()
}

fn put(buffer: &mut [u8], bytes: &[u8]) -> Option<()> {
    buffer.get_mut(..bytes.len())?.copy_from_slice(bytes);
    Some(())
}

macro_rules! level {
    ($level:literal, $set:ty) => {
        export!(concat!("ml_kem_", $level), |b| [
            {
                let key = DecapsulationKey::<$set>::from_seed(b.seed.into());
                put(&mut b.private_key, &key.to_expanded_bytes())?;
                put(&mut b.public_key, &key.encapsulation_key().to_bytes())
            },
            {
                let key = EncapsulationKey::<$set>::new(start(&b.public_key)?).ok()?;
                let (ciphertext, secret) = key.encapsulate_deterministic(start(&b.seed)?);
                put(&mut b.ciphertext, &ciphertext)?;
                put(&mut b.secret, &secret)
            },
            {
                let key = DecapsulationKey::<$set>::from_expanded(start(&b.private_key)?).ok()?;
                put(&mut b.secret, &key.decapsulate(start(&b.ciphertext)?))
            },
        ]);
    };
}

level!(512, ml_kem::MlKem512);
level!(768, ml_kem::MlKem768);
level!(1024, ml_kem::MlKem1024);
