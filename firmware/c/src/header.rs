//! Reads the header's numbers at compile time, so that the build fails if they are wrong.

use kemtls_micro::pdk::{KeyKind, Sha256State, memory_size};

const HEADER: &[u8] = include_bytes!("../include/kemtls_micro.h");

/// The number that follows `before` in the header.
pub(crate) const fn number(before: &str) -> usize {
    let (before, mut at, mut matched) = (before.as_bytes(), 0, 0);
    while matched < before.len() {
        (at, matched) =
            if HEADER[at + matched] == before[matched] { (at, matched + 1) } else { (at + 1, 0) };
    }
    let (mut at, mut number) = (at + matched, 0);
    while HEADER[at].is_ascii_digit() {
        (at, number) = (at + 1, 10 * number + (HEADER[at] - b'0') as usize);
    }
    number
}

const _: () = {
    assert!(number("#define KEMTLS_MICRO_SHA256_STATE_LEN ") == size_of::<Sha256State>());
    if cfg!(target_pointer_width = "32") {
        use KeyKind::{Hybrid, MlKem512, MlKem768, MlKem1024};
        assert!(number("_MEMORY_ML_KEM_512 ") == memory_size(MlKem512, 512));
        assert!(number("_MEMORY_ML_KEM_768 ") == memory_size(MlKem768, 512));
        assert!(number("_MEMORY_HYBRID ") == memory_size(Hybrid, 512));
        assert!(number("_MEMORY_ML_KEM_1024 ") == memory_size(MlKem1024, 512));
    }
};
