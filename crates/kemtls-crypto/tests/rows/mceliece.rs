use std::thread;

use kemtls_crypto::{ALGORITHMS, SystemRandom};
use kemtls_traits::CryptoError::{InvalidCiphertext, InvalidPublicKey, NoRandomness};

use crate::kit::*;

const SMALLEST: &str = "P256-McEliece348864";

#[test]
fn each_row_stores_the_standard_private_key_and_works_on_a_small_stack() {
    let check = || {
        for (name, private_len, scalar_len, sizes) in [
            (SMALLEST, 6492, 32, (261_185, 161)),
            ("P384-McEliece460896", 13_608, 48, (524_257, 253)),
            ("P521-McEliece6688128", 13_932, 66, (1_045_125, 341)),
        ] {
            let kem = kem(name);
            let stored = kem.generate(&mut StuckRandom(1)).unwrap();
            assert_eq!(stored[private_len..], vec![1; scalar_len], "{name}");
            let key = kem.load_private(&stored).unwrap();
            assert_eq!(*key.private_key(), *stored, "{name}");

            let (ciphertext, secret) = encapsulate(kem, key.public_key()).unwrap();
            assert_eq!((key.public_key().len(), ciphertext.len()), sizes);
            assert_eq!(*key.decapsulate(&ciphertext).unwrap(), secret, "{name}");
            assert_ne!(*key.decapsulate(&flipped(&ciphertext, 1)).unwrap(), secret, "{name}");

            let (loaded, mut other) =
                (kem.load_public(key.public_key()).unwrap(), vec![0; sizes.1]);
            let secret = loaded.encapsulate(&mut SystemRandom, &mut other).unwrap();
            assert_eq!(*key.decapsulate(&other).unwrap(), *secret, "{name}");
            assert_ne!(other[..32], ciphertext[..32], "{name}");
        }
    };
    thread::Builder::new().stack_size(512 << 10).spawn(check).unwrap().join().unwrap();
}

#[test]
fn damage_to_any_field_of_a_private_key_is_noticed() {
    let stored = kem(SMALLEST).generate(&mut StuckRandom(1)).unwrap();
    // The seed, the pivots, the Goppa polynomial, the control bits and the rejection string.
    for at in [0, 32, 40, 3000, 6491] {
        let why = refusal(kem(SMALLEST).load_private(&flipped(&stored, at)));
        assert_eq!(why, "it does not follow from its seed", "{at}");
    }
}

#[test]
fn wrong_lengths_and_a_failed_random_source_are_errors() {
    let kem = kem(SMALLEST);
    let key = new_key(kem);
    for bad in wrong_lengths(key.public_key()) {
        assert_eq!(encapsulate(kem, &bad).err(), Some(InvalidPublicKey));
        assert_eq!(kem.load_public(&bad).err(), Some(InvalidPublicKey));
    }
    for bad in wrong_lengths(&encapsulate(kem, key.public_key()).unwrap().0) {
        assert_eq!(key.decapsulate(&bad).err(), Some(InvalidCiphertext));
    }
    for bad in wrong_lengths(&key.private_key()) {
        assert!(kem.load_private(&bad).is_err());
    }
    assert_eq!(kem.generate(&mut BrokenRandom).err(), Some(NoRandomness));
}

#[test]
fn as_a_group_it_is_refused_with_the_reason() {
    for name in [SMALLEST, "mceliece348864_p256", "Classic-McEliece-348864", "mceliece"] {
        let error = ALGORITHMS.group(name).unwrap_err().to_string();
        assert!(error.contains("261185 bytes, and a key share holds at most 65,535"), "{error}");
    }
    assert!(ALGORITHMS.group("").unwrap_err().to_string().starts_with("unknown group"));
}
