//! A program's greeting: the version of the protocol, and a description of each KEM.

use anyhow::{Context, Result, bail, ensure};
use kemtls_traits::{Family, Status};

use crate::{
    process::Process,
    text::{number, quoted},
};

const GREETING: &str = "kemtls-kem";
const VERSION: u64 = 1;
const LONGEST_LINE: usize = 1024;
const LONGEST_NAME: usize = 64;
const MOST_KEMS: usize = 256;
const LARGEST_VALUE: u64 = 16 << 20;
const STATUSES: &[(&str, Status)] = &[
    ("standard", Status::Standard),
    ("candidate", Status::Experimental),
    ("withdrawn", Status::Withdrawn),
    ("broken", Status::Broken),
];
const FAMILIES: &[(&str, Family)] = &[
    ("post-quantum", Family::PostQuantum),
    ("hybrid", Family::Hybrid),
    ("classical", Family::Classical),
];

/// One KEM, as its program describes it.
#[derive(Clone, Debug, PartialEq)]
pub struct Description {
    /// Printable ASCII, without spaces.
    pub name: String,
    /// NIST's security category, or 0 for a classical KEM.
    pub level: u8,
    /// The protocol's `candidate` is [`Status::Experimental`].
    pub status: Status,
    /// What its security rests on.
    pub family: Family,
    /// The length of a public key, in bytes.
    pub public_key: usize,
    /// The length of a private key, in the form that decapsulation takes.
    pub private_key: usize,
    /// The length of a ciphertext.
    pub ciphertext: usize,
    /// The length of a shared secret.
    pub secret: usize,
    /// Free text without control characters. It may be empty.
    pub revision: String,
}

pub(crate) fn greeting(process: &mut Process) -> Result<Vec<Description>> {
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

pub(crate) fn check_version(first: &str) -> Result<()> {
    let version = first.split_once(' ').filter(|(word, _)| *word == GREETING);
    match version.and_then(|(_, version)| number(version)) {
        Some(VERSION) => Ok(()),
        Some(other) => bail!("it speaks version {other} of the protocol, this lab only {VERSION}"),
        None => bail!("its first line is {}, not \"{GREETING} {VERSION}\"", quoted(first)),
    }
}

impl Description {
    pub(crate) fn parse(line: &str) -> Result<Self> {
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
        let status = one_of(STATUSES, next("status")?, "status")?;
        let family = one_of(FAMILIES, next("family")?, "family")?;
        let is_classical = family == Family::Classical;
        ensure!((level == 0) == is_classical, "level 0 goes with the family classical");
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

fn one_of<T: Copy>(choices: &[(&str, T)], word: &str, what: &str) -> Result<T> {
    let found = choices.iter().find(|(known, _)| *known == word).map(|&(_, value)| value);
    found.with_context(|| {
        let words: Vec<&str> = choices.iter().map(|&(word, _)| word).collect();
        format!("the {what} is none of {}", words.join(", "))
    })
}
