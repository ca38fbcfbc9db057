//! What the targets outside the engine share. An input's first byte picks the parser.

pub mod der;
mod json;
pub mod pki;

use std::{fmt::Display, path::PathBuf, sync::LazyLock};

use kemtls_fuzz_engine::{Mutate, mutate_bytes};
pub use kemtls_fuzz_engine::{give, write_seeds};

pub type Seeds = Vec<(String, Vec<u8>)>;

/// A seed for the parser of this number.
pub fn seed(name: impl Display, parser: u8, bytes: impl AsRef<[u8]>) -> (String, Vec<u8>) {
    (format!("{parser}-{name}"), [&[parser], bytes.as_ref()].concat())
}

/// The files of one of the repository's folders, by name.
pub fn files_in(folder: &str) -> Seeds {
    let folder = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("..").join(folder);
    let files = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| {
        (path.file_name().unwrap().to_string_lossy().into(), std::fs::read(path).unwrap())
    };
    files.filter(|path| path.is_file()).map(read).collect()
}

/// This process's own folder, for parsers that take only a path.
pub static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| tempfile::tempdir().unwrap().keep());

pub fn as_file(name: &str, bytes: &[u8]) -> PathBuf {
    let path = FOLDER.join(name);
    std::fs::write(&path, bytes).unwrap();
    path
}

/// Like `Result::ok`, but it requires that an error has a text, without control characters.
#[track_caller]
pub fn told<T>(result: Result<T, impl Display>) -> Option<T> {
    result.map_err(|error| error.to_string()).inspect_err(|text| assert_printable(text)).ok()
}

#[track_caller]
pub fn assert_printable(text: &str) {
    let is_plain = !text.chars().any(|one| one.is_control() && one != '\n');
    assert!(is_plain && !text.is_empty(), "{text:?}");
}

/// Changes one node of an input that is DER or JSON, and otherwise its bytes.
pub fn mutate(input: &[u8], seed: u32, mutate: Mutate<'_>) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let (parser, body) = input.split_at(input.len().min(1));
    let changed = match random.u8(..5) {
        0 => None,
        _ => der::mutate(body, &mut random, mutate)
            .or_else(|| json::mutate(body, &mut random, mutate)),
    };
    changed.map_or_else(|| mutate_bytes(input, mutate), |body| [parser, &body].concat())
}

/// Makes a program of a `seeds` function and a `run` function, with [`mutate`].
#[macro_export]
macro_rules! target {
    ($seeds:expr, $run:expr) => {
        libfuzzer_sys::fuzz_target!(init: $crate::write_seeds($seeds), |input| {
            if let [parser, bytes @ ..] = input {
                $run(*parser, bytes);
            }
        });

        libfuzzer_sys::fuzz_mutator!(|buffer: &mut [u8], len: usize, max: usize, seed: u32| {
            let changed = $crate::mutate(&buffer[..len], seed, &mut libfuzzer_sys::fuzzer_mutate);
            $crate::give(&changed, &mut buffer[..max])
        });
    };
}
