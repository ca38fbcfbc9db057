//! Requests are kept for years, so what verified once must verify in every later build. Never make
//! these files or digests anew.

use kemtls_util::text::hex;

use super::{model::shake, *};

#[test]
fn stored_hybrid_proofs_verify() {
    let stored: &[(_, _, &[u8])] = &[
        ("MLKEM768-X25519", 256, include_bytes!("../../fixtures/mlkem768-x25519-256.bin")),
        #[cfg(feature = "nist-curves")]
        ("P256-MLKEM512", 1024, include_bytes!("../../fixtures/p256-mlkem512-1024.bin")),
    ];
    for &(kem, parties, bytes) in stored {
        let (public_key, proof) = bytes.split_at(set(kem, parties).public_key_len());
        assert_eq!(check(set(kem, parties), public_key, proof), Ok(()));
    }
}

/// The digests of keys and proofs from fixed coins, which stand in for megabytes of fixtures.
const DIGESTS: &[(&str, u32, &str)] = &[
    ("ML-KEM-512", 32, "5bc8d05f7100126c8e78f72a381abd86"),
    ("ML-KEM-768", 32, "235ab3005f46f92de3934e69729d8283"),
    ("ML-KEM-1024", 32, "4b5618f8af0c620f33b5bd3c79f486ee"),
    ("FrodoKEM-640", 32, "2896155fb8301919ff895086b631c4b7"),
    ("FrodoKEM-976", 32, "1f5bd6fcdc3d0be8af539cf39ff7d1a8"),
    ("FrodoKEM-1344", 32, "65e3cc043b015c1215bdd00842a25675"),
    ("ML-KEM-768", 256, "3e0f22417a938c6616e8d1c0703dd7a7"),
    ("FrodoKEM-640", 256, "c1b548912cf7e11c868fa0f2db6feb9a"),
];

fn assert_unchanged(&(kem, parties, digest): &(&str, u32, &str), options: Options) {
    let key = seeded(set(kem, parties), 1, options);
    let found = hex(shake(256, &[key.public_key(), key.proof()].concat(), 16));
    assert_eq!(found, digest, "{kem} {options:?}");
    assert_eq!(
        verify(set(kem, parties), key.public_key(), CTX1, CTX2, key.proof(), options),
        Ok(())
    );
}

#[test]
fn fixed_coins_give_the_proofs_that_they_always_gave() {
    DIGESTS.iter().for_each(|case| assert_unchanged(case, Options::default()));
}

/// For `cargo xtask avx512`, whose emulator cannot afford the comparisons with the model.
#[test]
fn the_widest_of_every_kernel_gives_those_proofs() {
    for index in [1, 3] {
        assert_unchanged(&DIGESTS[index], one_thread());
    }
}
