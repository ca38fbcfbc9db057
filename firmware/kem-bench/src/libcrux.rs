//! The benchmark's entry points for the crate libcrux-ml-kem.

macro_rules! level {
    ($level:literal, $module:ident) => {
        export!(concat!("libcrux_ml_kem_", $level), |b| [
            {
                let pair = libcrux_ml_kem::$module::portable::generate_key_pair(b.seed);
                *b.private_key.first_chunk_mut()? = *pair.sk();
                *b.public_key.first_chunk_mut()? = *pair.pk();
                Some(())
            },
            {
                use libcrux_ml_kem::{MlKemPublicKey, $module::portable as kem};
                let key = MlKemPublicKey::from(b.public_key.first_chunk()?);
                kem::validate_public_key(&key).then_some(())?;
                let (ciphertext, secret) = kem::encapsulate(&key, *b.seed.first_chunk()?);
                (*b.ciphertext.first_chunk_mut()?, b.secret) = (*ciphertext.as_slice(), secret);
                Some(())
            },
            {
                use libcrux_ml_kem::{MlKemCiphertext, MlKemPrivateKey, $module::portable as kem};
                let key = MlKemPrivateKey::from(b.private_key.first_chunk()?);
                let ciphertext = MlKemCiphertext::from(b.ciphertext.first_chunk()?);
                kem::validate_private_key(&key, &ciphertext).then_some(())?;
                b.secret = kem::decapsulate(&key, &ciphertext);
                Some(())
            },
        ]);
    };
}

level!(512, mlkem512);
level!(768, mlkem768);
level!(1024, mlkem1024);
