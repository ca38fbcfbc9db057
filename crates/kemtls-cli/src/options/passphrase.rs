//! Where the passphrase of an encrypted key comes from.

use std::{
    collections::HashMap,
    env,
    fs::File,
    io::{self, IsTerminal, Read},
    path::{Path, PathBuf},
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

use kemtls_traits::SecretBytes;

use crate::output;

const VARIABLE: &str = "KEMTLS_PASSPHRASE";
const MAX_FILE: usize = 4096;

pub(crate) struct Passphrases {
    file: Option<PathBuf>,
    /// What a person or a pipe gave, which a reload cannot ask for again.
    remembered: Mutex<HashMap<PathBuf, SecretBytes>>,
    was_needed: AtomicBool,
}

impl Passphrases {
    pub(super) fn new(file: Option<PathBuf>) -> Self {
        Self { file, remembered: Mutex::default(), was_needed: AtomicBool::new(false) }
    }

    /// Whoever gives a passphrase to a command that makes keys may believe that they are encrypted.
    pub(crate) fn warn_if_unused(&self) {
        if self.file.is_some() && !self.was_needed.load(Ordering::Relaxed) {
            output::note(
                "warning: --passphrase-file was not used: it only opens keys, and kemtls writes \
                 them unencrypted",
            );
        }
    }

    pub(super) fn get(&self, key: Option<&Path>) -> io::Result<SecretBytes> {
        self.was_needed.store(true, Ordering::Relaxed);
        match (&self.file, env::var_os(VARIABLE)) {
            (Some(file), _) if file.is_file() => first_line(file),
            (Some(pipe), _) => self.once(pipe, first_line),
            (None, Some(value)) => Ok(value.into_encoded_bytes().into()),
            (None, None) => self.once(key.unwrap_or(Path::new("the key")), prompt),
        }
    }

    fn once(
        &self,
        path: &Path,
        ask: fn(&Path) -> io::Result<SecretBytes>,
    ) -> io::Result<SecretBytes> {
        let mut remembered = self.remembered.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(passphrase) = remembered.get(path) {
            return Ok(passphrase.clone());
        }
        Ok(remembered.entry(path.into()).or_insert(ask(path)?).clone())
    }
}

fn prompt(key: &Path) -> io::Result<SecretBytes> {
    if !io::stdin().is_terminal() && !io::stderr().is_terminal() {
        let advice = format!("give --passphrase-file, set {VARIABLE}, or run this at a terminal");
        return Err(io::Error::other(advice));
    }
    let typed = rpassword::prompt_password(format!("Passphrase for {}: ", key.display()))?;
    Ok(typed.into_bytes().into())
}

fn first_line(path: &Path) -> io::Result<SecretBytes> {
    let mut bytes = Vec::with_capacity(MAX_FILE);
    let read = File::open(path).and_then(|file| file.take(MAX_FILE as u64).read_to_end(&mut bytes));
    let mut bytes = SecretBytes::from(bytes);
    read.map_err(|cause| io::Error::other(format!("{}: {cause}", path.display())))?;
    // Anything but UTF-16 stays as it is, since OpenSSL takes a passphrase as bytes.
    if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, ..] | [_, 0, ..] = *bytes {
        bytes = kemtls_pki::decode_text(&bytes).into_bytes().into();
    }
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    Ok(text.split(|byte| matches!(byte, b'\r' | b'\n')).next().unwrap_or_default().into())
}
