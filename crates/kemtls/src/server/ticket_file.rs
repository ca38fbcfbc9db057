//! The file of ticket keys that replicas share.
//!
//! Its first line is `kemtls ticket keys 1`. Each further one holds the time from which a secret
//! seals, in seconds since 1970, and that secret in hexadecimal.

use std::{
    path::Path,
    time::{Duration, SystemTime},
};

use kemtls_crypto::SystemRandom;
use kemtls_pki::LoadOptions;
use kemtls_traits::{Random, SecretBytes};
use kemtls_util::file::{Access, AtomicFile, Lock, Overwrite};

use super::ticket_keys::SESSION_LIFETIME;
use crate::Error;

pub(super) const SECRET_LEN: usize = 32;

const TITLE: &str = "kemtls ticket keys ";
const VERSION: u32 = 1;
/// Far more than any schedule needs; each ticket is looked up among them.
const MAX_KEYS: usize = 1024;

pub(super) struct Entry {
    pub(super) seals_from: Duration,
    pub(super) secret: SecretBytes,
}

/// At least one entry, oldest first.
pub(super) fn read(path: &Path, options: LoadOptions<'_>) -> Result<Vec<Entry>, Error> {
    parse(&options.read_text(path)?).map_err(|problem| refusal(path, &problem))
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
    let time = time.ok_or_else(|| refusal(path, "the delay is too long"))?;

    let mut entries = still_needed(entries, now);
    if entries.len() == MAX_KEYS {
        return Err(refusal(path, &format!("it holds {MAX_KEYS} live keys; rotate less often")));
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

fn parse(text: &str) -> Result<Vec<Entry>, String> {
    let lines = text.lines().map(str::trim).zip(1..);
    let mut lines = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    match lines.next().and_then(|(line, _)| line.strip_prefix(TITLE)?.parse().ok()) {
        Some(VERSION) => {}
        Some(newer @ 1..) => {
            return Err(format!("its format is {newer}, and this kemtls reads only {VERSION}"));
        }
        _ => {
            return Err("it is not a file of ticket keys; `kemtls tickets rotate` makes one".into());
        }
    }
    // The line itself is never shown, since it may hold most of a secret.
    let entry = |(line, number): (&str, usize)| {
        parse_entry(line).ok_or_else(|| format!("line {number} is not a time and 64 hex digits"))
    };
    let mut entries = lines.map(entry).collect::<Result<Vec<_>, _>>()?;
    entries.sort_by_key(|entry| entry.seals_from);
    match entries.len() {
        0 => Err("it holds no key".into()),
        1..=MAX_KEYS => Ok(entries),
        keys => Err(format!("it holds {keys} keys, and the limit is {MAX_KEYS}")),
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

fn refusal(path: &Path, problem: &str) -> Error {
    Error::TicketKeys(format!("cannot use {}: {problem}", path.display()))
}
