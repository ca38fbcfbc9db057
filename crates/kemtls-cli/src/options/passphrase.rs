//! Where the passphrase that opens or encrypts a key comes from.

use std::{
    collections::HashMap,
    env,
    fmt::Display,
    fs::File,
    io::{self, IsTerminal, Read},
    path::{Path, PathBuf},
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use kemtls_pki::PrivateKey;
use kemtls_traits::SecretBytes;
use kemtls_util::sync::lock;

use crate::{failure::Failure, output};

const VARIABLE: &str = "KEMTLS_PASSPHRASE";
const MAX_FILE: usize = 4096;
/// OpenSSL reads no more of a passphrase.
const MAX_NEW_LEN: usize = 1023;

pub(crate) struct Passphrases {
    file: Option<PathBuf>,
    /// The passphrases that came from a prompt or a pipe, which a reload cannot read again.
    remembered: Mutex<HashMap<PathBuf, SecretBytes>>,
    was_needed: AtomicBool,
}

impl Passphrases {
    pub(super) fn new(file: Option<PathBuf>) -> Self {
        Self { file, remembered: Mutex::default(), was_needed: AtomicBool::new(false) }
    }

    /// Warns of an unused passphrase, whose giver may wrongly believe that new keys are encrypted.
    pub(crate) fn warn_if_unused(&self) {
        if self.file.is_some() && !self.was_needed.load(Ordering::Relaxed) {
            output::note(
                "warning: --passphrase-file was not used: this command opened no encrypted key, \
                 and encrypted none with it",
            );
        }
    }

    /// How to write a new key: under the passphrase if one was given. Nobody is asked for one.
    pub(crate) fn for_new_key(&self) -> Result<Encryption, Failure> {
        self.was_needed.store(true, Ordering::Relaxed);
        match (&self.file, env::var_os(VARIABLE)) {
            (Some(file), _) => self.for_new_key_from(file),
            (None, Some(value)) => Encryption::new(value.into_encoded_bytes().into(), VARIABLE),
            (None, None) => Ok(Encryption::default()),
        }
    }

    pub(crate) fn for_new_key_from(&self, file: &Path) -> Result<Encryption, Failure> {
        let text = self.read(file).map_err(Failure::new)?;
        // Random bytes may have a line break so early that the passphrase is easy to guess.
        let is_text = str::from_utf8(&text).is_ok();
        Encryption::new(if is_text { first_line(&text) } else { text }, file.display())
    }

    pub(crate) fn get(&self, key: Option<&Path>) -> io::Result<SecretBytes> {
        self.was_needed.store(true, Ordering::Relaxed);
        match (&self.file, env::var_os(VARIABLE)) {
            (Some(file), _) => self.read(file).map(|text| first_line(&text)),
            (None, Some(value)) => Ok(value.into_encoded_bytes().into()),
            (None, None) => self.once(key.unwrap_or(Path::new("the key")), prompt),
        }
    }

    fn read(&self, file: &Path) -> io::Result<SecretBytes> {
        if file.is_file() { read_text(file) } else { self.once(file, read_text) }
    }

    fn once(
        &self,
        path: &Path,
        ask: fn(&Path) -> io::Result<SecretBytes>,
    ) -> io::Result<SecretBytes> {
        let mut remembered = lock(&self.remembered);
        if let Some(passphrase) = remembered.get(path) {
            return Ok(passphrase.clone());
        }
        Ok(remembered.entry(path.into()).or_insert(ask(path)?).clone())
    }
}

/// The passphrase of new keys, if they are to have one.
#[derive(Default)]
pub(crate) struct Encryption(Option<SecretBytes>);

impl Encryption {
    /// Takes only what can be typed again, here or to OpenSSL.
    fn new(passphrase: SecretBytes, source: impl Display) -> Result<Self, Failure> {
        let is_odd = |c: char| c == char::REPLACEMENT_CHARACTER || (c.is_control() && c != '\t');
        let problem = match str::from_utf8(&passphrase) {
            Ok(text) if text.trim().is_empty() => "is empty".into(),
            // Nobody sees such a space, and Windows's `echo` adds one.
            Ok(text) if text.trim() != text => "begins or ends with a space; remove it".into(),
            Ok(text) if !text.contains(is_odd) => match text.len() {
                ..=MAX_NEW_LEN => return Ok(Self(Some(passphrase))),
                _ => format!("has over {MAX_NEW_LEN} bytes, the most that OpenSSL reads"),
            },
            _ => {
                "is not a line of text in UTF-8 or UTF-16; `openssl rand -hex 32` makes one".into()
            }
        };
        Err(Failure::usage(format_args!("{source}: the passphrase for the new key {problem}")))
    }

    pub(crate) fn passphrase(&self) -> Option<&[u8]> {
        self.0.as_deref()
    }

    /// The content of a key's file.
    pub(crate) fn encode(&self, key: &PrivateKey) -> Result<SecretBytes, Failure> {
        Ok(self.passphrase().map_or_else(|| Ok(key.to_pem()), |it| key.to_encrypted_pem(it))?)
    }

    /// A key's file, as a summary shows it.
    pub(crate) fn describe(&self, file: &Path) -> String {
        format!("{}{}", file.display(), if self.0.is_some() { " (encrypted)" } else { "" })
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

fn read_text(path: &Path) -> io::Result<SecretBytes> {
    let mut bytes = Vec::with_capacity(MAX_FILE);
    let read = File::open(path).and_then(|file| file.take(MAX_FILE as u64).read_to_end(&mut bytes));
    let mut bytes = SecretBytes::from(bytes);
    read.map_err(|cause| io::Error::other(format!("{}: {cause}", path.display())))?;
    // Anything but UTF-16 stays as it is, since OpenSSL takes a passphrase as bytes.
    if let [0xff, 0xfe, ..] | [0xfe, 0xff, ..] = *bytes {
        bytes = kemtls_util::text::decode(&bytes).as_bytes().into();
    }
    if first_line(&bytes).contains(&0) {
        let problem = "it holds zero bytes; save it as UTF-8, or as UTF-16 with a byte-order mark";
        return Err(io::Error::other(format!("{}: {problem}", path.display())));
    }
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).into())
}

fn first_line(text: &[u8]) -> SecretBytes {
    text.split(|byte| matches!(byte, b'\r' | b'\n')).next().unwrap_or_default().into()
}
