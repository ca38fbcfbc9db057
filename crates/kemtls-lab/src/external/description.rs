//! What a program says of itself when it starts.

use anyhow::{Context, Result, bail, ensure};

use super::{number, process::Process, quoted};

const GREETING: &str = "kemtls-kem";
const VERSION: u64 = 1;
const LONGEST_LINE: usize = 1024;
const LONGEST_NAME: usize = 64;
const MOST_KEMS: usize = 256;
const LARGEST_VALUE: u64 = 16 << 20;
const STATUSES: &[&str] = &["standard", "candidate", "withdrawn", "broken"];
const FAMILIES: &[&str] = &["post-quantum", "hybrid", "classical"];

/// One KEM of a program. Sizes are in bytes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Description {
    /// Printable ASCII, without spaces.
    pub(crate) name: String,
    pub(crate) level: u8,
    pub(crate) status: String,
    pub(crate) family: String,
    pub(crate) public_key: usize,
    pub(crate) private_key: usize,
    pub(crate) ciphertext: usize,
    pub(crate) secret: usize,
    /// It may be empty.
    pub(crate) revision: String,
}

pub(super) fn greeting(process: &mut Process) -> Result<Vec<Description>> {
    check_version(&process.read_line(LONGEST_LINE)?)?;
    let mut kems: Vec<Description> = Vec::new();
    loop {
        let line = process.read_line(LONGEST_LINE)?;
        if line == "ready" {
            ensure!(!kems.is_empty(), "it offers no KEM");
            return Ok(kems);
        }
        let kem = Description::parse(&line).with_context(|| format!("in {}", quoted(&line)))?;
        ensure!(kems.iter().all(|other| other.name != kem.name), "it offers {} twice", kem.name);
        ensure!(kems.len() < MOST_KEMS, "it offers more than {MOST_KEMS} KEMs");
        kems.push(kem);
    }
}

pub(super) fn check_version(first: &str) -> Result<()> {
    let version = first.split_once(' ').filter(|(word, _)| *word == GREETING);
    match version.and_then(|(_, version)| number(version)) {
        Some(VERSION) => Ok(()),
        Some(other) => bail!("it speaks version {other} of the protocol, this lab only {VERSION}"),
        None => bail!("its first line is {}, not \"{GREETING} {VERSION}\"", quoted(first)),
    }
}

impl Description {
    pub(super) fn parse(line: &str) -> Result<Self> {
        let mut fields = line.splitn(10, ' ');
        ensure!(fields.next() == Some("kem"), "the line is neither \"kem ...\" nor \"ready\"");
        let mut next = |what: &str| fields.next().with_context(|| format!("the {what} is missing"));

        let name = next("name")?.to_string();
        ensure!(
            (1..=LONGEST_NAME).contains(&name.len()) && name.bytes().all(|b| b.is_ascii_graphic()),
            "the name is not 1 to {LONGEST_NAME} printable ASCII characters"
        );
        let level = number(next("level")?).filter(|&level| level <= 5);
        let level = level.context("the level is not 0 to 5")? as u8;
        let mut word = |what: &str, words: &[&str]| {
            let word = next(what)?;
            ensure!(words.contains(&word), "the {what} is none of {}", words.join(", "));
            Ok(word.to_string())
        };
        let (status, family) = (word("status", STATUSES)?, word("family", FAMILIES)?);
        ensure!((level == 0) == (family == "classical"), "level 0 goes with the family classical");
        let mut size = |what: &str| {
            let size = number(next(what)?).filter(|size| (1..=LARGEST_VALUE).contains(size));
            let size =
                size.with_context(|| format!("the {what} is not 1 to {LARGEST_VALUE} bytes"));
            size.map(|size| size as usize)
        };
        let (public_key, private_key) = (size("public key's size")?, size("private key's size")?);
        let (ciphertext, secret) = (size("ciphertext's size")?, size("secret's size")?);
        let revision = fields.next().unwrap_or_default().trim().to_string();
        ensure!(!revision.contains(char::is_control), "the revision has a control character");
        Ok(Self {
            name,
            level,
            status,
            family,
            public_key,
            private_key,
            ciphertext,
            secret,
            revision,
        })
    }
}
