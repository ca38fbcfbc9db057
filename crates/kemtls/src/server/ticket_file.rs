//! The file of ticket keys that replicas share.
//!
//! Its first line is `kemtls ticket keys 1`. Each further one holds the time from which a secret
//! seals, in seconds since 1970, and that secret in hexadecimal.

use std::{
    fmt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use kemtls_crypto::SystemRandom;
use kemtls_pki::LoadOptions;
use kemtls_traits::{Random, SecretBytes};
use kemtls_util::file::{Access, AtomicFile, Lock, Overwrite};

use crate::{Error, defaults::SESSION_LIFETIME};

pub(super) const SECRET_LEN: usize = 32;

const TITLE: &str = "kemtls ticket keys ";
const VERSION: u32 = 1;
/// Far more than any schedule needs; each ticket is looked up among them.
const MAX_KEYS: usize = 1024;

/// Why a file of ticket keys could not be used.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TicketKeysError {
    path: PathBuf,
    problem: TicketKeysProblem,
}

impl TicketKeysError {
    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What is wrong with it.
    pub fn problem(&self) -> TicketKeysProblem {
        self.problem
    }
}

/// What is wrong with a file of ticket keys, or with a rotation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TicketKeysProblem {
    /// It lacks the first line of such a file.
    NotTicketKeys,
    /// A later release wrote it, in the format with this number.
    NewerFormat(u32),
    /// The line with this number, counted from 1, is not a time and a secret.
    MalformedLine(usize),
    /// It holds no key.
    NoKey,
    /// It holds this many keys, which is more than 1,024.
    TooManyKeys(usize),
    /// It holds 1,024 keys that are still needed, so that none can be added.
    Full,
    /// A rotation's delay leads past the times that the system can hold.
    DelayTooLong,
}

impl fmt::Display for TicketKeysError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot use {}: ", self.path.display())?;
        match self.problem {
            TicketKeysProblem::NotTicketKeys => f.write_str("it is not a file of ticket keys"),
            TicketKeysProblem::NewerFormat(newer) => {
                write!(f, "its format is {newer}, and this kemtls reads only {VERSION}")
            }
            TicketKeysProblem::MalformedLine(number) => {
                write!(f, "line {number} is not a time and 64 hex digits")
            }
            TicketKeysProblem::NoKey => f.write_str("it holds no key"),
            TicketKeysProblem::TooManyKeys(keys) => {
                write!(f, "it holds {keys} keys, and the limit is {MAX_KEYS}")
            }
            TicketKeysProblem::Full => {
                write!(f, "it holds {MAX_KEYS} live keys; rotate less often")
            }
            TicketKeysProblem::DelayTooLong => f.write_str("the delay is too long"),
        }
    }
}

impl std::error::Error for TicketKeysError {}

pub(super) struct Entry {
    pub(super) seals_from: Duration,
    pub(super) secret: SecretBytes,
}

/// At least one entry, oldest first.
pub(super) fn read(path: &Path, options: LoadOptions<'_>) -> Result<Vec<Entry>, Error> {
    parse(&options.read_text(path)?).map_err(|problem| refusal(path, problem))
}

pub(super) fn rotate(path: &Path, now: Duration, delay: Duration) -> Result<SystemTime, Error> {
    // Two runs at once would each add a key to the same old file, and one key would be lost.
    let _lock = Lock::for_update(path).map_err(kemtls_pki::Error::from)?;
    let (entries, overwrite, delay) = match path.symlink_metadata() {
        Ok(_) => (read(path, LoadOptions::default())?, Overwrite::Yes, delay),
        Err(_) => (Vec::new(), Overwrite::No, Duration::ZERO),
    };
    let seals_from = Duration::from_secs(now.saturating_add(delay).as_secs());
    let time = SystemTime::UNIX_EPOCH.checked_add(seals_from);
    let time = time.ok_or_else(|| refusal(path, TicketKeysProblem::DelayTooLong))?;

    let mut entries = still_needed(entries, now);
    if entries.len() == MAX_KEYS {
        return Err(refusal(path, TicketKeysProblem::Full));
    }
    let mut secret = SecretBytes::zeroed(SECRET_LEN);
    SystemRandom.fill(&mut secret)?;
    entries.push(Entry { seals_from, secret });
    let file = AtomicFile::create(path, Access::Private, overwrite);
    file.and_then(|file| file.commit(&encode(&entries))).map_err(kemtls_pki::Error::from)?;
    Ok(time)
}

/// Drops the keys that stopped sealing longer ago than a session lives.
fn still_needed(mut entries: Vec<Entry>, now: Duration) -> Vec<Entry> {
    let horizon = now.saturating_sub(SESSION_LIFETIME);
    let sealed_then = entries.iter().rposition(|entry| entry.seals_from <= horizon);
    entries.split_off(sealed_then.unwrap_or(0))
}

fn parse(text: &str) -> Result<Vec<Entry>, TicketKeysProblem> {
    let lines = text.lines().map(str::trim).zip(1..);
    let mut lines = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    match lines.next().and_then(|(line, _)| line.strip_prefix(TITLE)?.parse().ok()) {
        Some(VERSION) => {}
        Some(newer @ 1..) => return Err(TicketKeysProblem::NewerFormat(newer)),
        _ => return Err(TicketKeysProblem::NotTicketKeys),
    }
    // The line itself is never shown, since it may hold most of a secret.
    let entry = |(line, number): (&str, usize)| {
        parse_entry(line).ok_or(TicketKeysProblem::MalformedLine(number))
    };
    let mut entries = lines.map(entry).collect::<Result<Vec<_>, _>>()?;
    entries.sort_by_key(|entry| entry.seals_from);
    match entries.len() {
        0 => Err(TicketKeysProblem::NoKey),
        1..=MAX_KEYS => Ok(entries),
        keys => Err(TicketKeysProblem::TooManyKeys(keys)),
    }
}

fn parse_entry(line: &str) -> Option<Entry> {
    let (time, digits) = line.split_once(char::is_whitespace)?;
    let mut secret = SecretBytes::zeroed(SECRET_LEN);
    let len = base16ct::mixed::decode(digits.trim_start(), &mut secret).ok()?.len();
    let seals_from = Duration::from_secs(time.parse().ok()?);
    (len == SECRET_LEN).then_some(Entry { seals_from, secret })
}

fn encode(entries: &[Entry]) -> SecretBytes {
    let line = |entry: &Entry| {
        let mut digits = SecretBytes::zeroed(2 * SECRET_LEN);
        // It fails only for want of room.
        let _ = base16ct::lower::encode(&entry.secret, &mut digits);
        SecretBytes::concat(&[
            format!("{} ", entry.seals_from.as_secs()).as_bytes(),
            &digits,
            b"\n",
        ])
    };
    let title = SecretBytes::from(format!("{TITLE}{VERSION}\n").into_bytes());
    let lines: Vec<_> = [title].into_iter().chain(entries.iter().map(line)).collect();
    SecretBytes::concat(&lines.iter().map(|line| &**line).collect::<Vec<_>>())
}

fn refusal(path: &Path, problem: TicketKeysProblem) -> Error {
    Error::TicketKeys(TicketKeysError { path: path.into(), problem })
}
