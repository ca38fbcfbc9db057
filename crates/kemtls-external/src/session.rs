//! One KEM of a program: checked once, then timed. Values stay in hexadecimal, as they travel.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::{
    description::Description,
    process::Process,
    text::{number, quoted},
};

/// Room in an answer for what is not a value, and for values long enough to name their true size.
const SLACK: usize = 1 << 20;
const DISAGREE: &str = "decapsulation gives another secret than encapsulation";

/// One of a KEM's three operations.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Op {
    /// Makes a key pair.
    Keygen,
    /// Encapsulates to the bytes of a public key.
    Encaps,
    /// Decapsulates with a private key, in the form that key generation gave.
    Decaps,
}

impl Op {
    /// The three, in the order of an exchange.
    pub const ALL: [Self; 3] = [Self::Keygen, Self::Encaps, Self::Decaps];
}

/// A KEM that has passed its checks, in a process that is ready to time it.
pub struct Session {
    /// The program's name, for errors.
    program: String,
    kem: Remote,
    /// The public and the private key.
    keys: [String; 2],
    /// A ciphertext and its secret.
    sealed: [String; 2],
}

/// The requests of the protocol.
struct Remote {
    process: Process,
    description: Description,
}

/// The CPU time, and the values of the last call.
type Answer<const N: usize> = (Duration, [String; N]);

/// The program's own `error`.
#[derive(Debug)]
struct Refusal(String);

impl Session {
    pub(crate) fn open(
        program: String,
        description: &Description,
        start: impl Fn() -> Result<Process>,
    ) -> Result<Self> {
        let start = || anyhow::Ok(Remote { process: start()?, description: description.clone() });
        let mut maker = start()?;
        let ((_, keys), (_, [other_public, other_private])) = (maker.keygen(1)?, maker.keygen(1)?);
        let [public, private] = &keys;
        ensure!(*public != other_public, "key generation gave the same public key twice");
        let ((_, sealed), (_, [_, other_secret])) =
            (maker.encaps(1, public)?, maker.encaps(1, public)?);
        let [ciphertext, secret] = &sealed;
        ensure!(*secret != other_secret, "encapsulation gave the same secret twice");
        match maker.decaps(1, &other_private, ciphertext) {
            Ok((_, [got])) => ensure!(got != *secret, "another private key gives the secret too"),
            Err(error) if error.is::<Refusal>() => {}
            Err(error) => return Err(error),
        }
        drop(maker);

        // A new process knows only what it is sent, so the stated sizes are all that is needed.
        let mut kem = start()?;
        let (_, [got]) = kem.decaps(1, private, ciphertext)?;
        ensure!(got == *secret, DISAGREE);
        Ok(Self { program, kem, keys, sealed })
    }

    /// The CPU time of `count` calls together, by the program's own clock.
    pub fn time(&mut self, op: Op, count: usize) -> Result<Duration> {
        let ([public, private], [ciphertext, secret]) = (&self.keys, &self.sealed);
        let time = match op {
            Op::Keygen => self.kem.keygen(count).map(|(time, _)| time),
            Op::Encaps => self.kem.encaps(count, public).map(|(time, _)| time),
            Op::Decaps => self.kem.decaps(count, private, ciphertext).and_then(|(time, [got])| {
                ensure!(got == *secret, DISAGREE);
                Ok(time)
            }),
        };
        time.with_context(|| self.program.clone())
    }
}

impl Remote {
    fn keygen(&mut self, count: usize) -> Result<Answer<2>> {
        let kem = &self.description;
        let values = [("public key", kem.public_key), ("private key", kem.private_key)];
        self.call("keygen", count, &[], values)
    }

    fn encaps(&mut self, count: usize, public_key: &str) -> Result<Answer<2>> {
        let kem = &self.description;
        let values = [("ciphertext", kem.ciphertext), ("secret", kem.secret)];
        self.call("encaps", count, &[public_key], values)
    }

    fn decaps(&mut self, count: usize, private_key: &str, ciphertext: &str) -> Result<Answer<1>> {
        let values = [("secret", self.description.secret)];
        self.call("decaps", count, &[private_key, ciphertext], values)
    }

    /// `values` are the names and sizes of what must come back.
    fn call<const N: usize>(
        &mut self,
        verb: &'static str,
        count: usize,
        inputs: &[&str],
        values: [(&str, usize); N],
    ) -> Result<Answer<N>> {
        let count = count.to_string();
        let request = [&[verb, &self.description.name, &count], inputs].concat().join(" ");
        let longest = SLACK + values.iter().map(|(_, size)| 2 * size).sum::<usize>();
        self.process.ask(&request, longest).and_then(|line| answer(&line, values)).context(verb)
    }
}

pub(crate) fn answer<const N: usize>(line: &str, values: [(&str, usize); N]) -> Result<Answer<N>> {
    let (word, rest) = line.split_once(' ').unwrap_or((line, ""));
    if word == "error" {
        bail!(Refusal(quoted(rest)));
    }
    let malformed = || {
        let expected = values.map(|(what, _)| what).join(", ");
        anyhow!("it answered {}, not \"ok\" with nanoseconds, {expected}", quoted(line))
    };
    let mut fields = rest.split(' ');
    let time = fields.next().and_then(number).filter(|_| word == "ok").ok_or_else(malformed)?;
    let fields: [&str; N] = fields.collect::<Vec<_>>().try_into().map_err(|_| malformed())?;
    for (field, (what, size)) in fields.iter().zip(values) {
        let is_hex = field.len() % 2 == 0 && field.bytes().all(|byte| byte.is_ascii_hexdigit());
        ensure!(is_hex, "its {what} is not bytes in hexadecimal: {}", quoted(field));
        let len = field.len() / 2;
        ensure!(len == size, "its {what} has {len} bytes, not the {size} that it states");
    }
    Ok((Duration::from_nanos(time), fields.map(str::to_ascii_lowercase)))
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "it reports the error {}", self.0)
    }
}
