//! The ML-KEM kernel's cases for the timing test and for the trace.
//!
//! The sampling of the matrix depends on its seed ρ, which is public. So all keys here share one ρ,
//! and differ in every secret.

use std::hint::black_box;

use constant_time::Result;
use kemtls_kernels::{
    Cpu,
    ml_kem::{ML_KEM_512, ML_KEM_768, ML_KEM_1024, Parameters, PrivateKey, PublicKey, WrongLength},
};

use crate::{
    planted, stream,
    timed::{LIMIT, Work, score},
    traced::mark,
};

static LEVELS: [(&str, &Parameters); 3] =
    [("ML-KEM-512", &ML_KEM_512), ("ML-KEM-768", &ML_KEM_768), ("ML-KEM-1024", &ML_KEM_1024)];

/// A key in each of its forms, a message, and its ciphertext.
struct Setting {
    cpu: Cpu,
    parameters: &'static Parameters,
    /// The seeds ρ, σ and z.
    parts: [[u8; 32]; 3],
    share: PrivateKey,
    key: PrivateKey,
    known: PublicKey,
    message: [u8; 32],
    sound: Vec<u8>,
    /// The same ciphertext, or a damaged one.
    received: Vec<u8>,
}

/// An operation to time or trace. It writes its shared secret, if it has one.
type Operation = fn(&mut Setting, &mut [u8; 32]) -> std::result::Result<(), WrongLength>;

const OPERATIONS: [(&str, Operation); 5] = [
    ("key generation", |with, _| {
        black_box(PrivateKey::share_from_parts(with.cpu, with.parameters, &with.parts));
        Ok(())
    }),
    ("encapsulation", |with, out| {
        let public_key = with.key.public_key();
        with.parameters.encapsulate(with.cpu, public_key, &with.message, &mut with.sound, out)
    }),
    ("to a known key", |with, out| with.known.encapsulate(&with.message, &mut with.sound, out)),
    ("decapsulation", |with, out| with.key.decapsulate(&with.received, out)),
    ("by a share", |with, out| with.share.decapsulate(&with.received, out)),
];

impl Setting {
    /// `damage` is added to each byte of the received ciphertext.
    fn new(cpu: Cpu, parameters: &'static Parameters, secrets: &[u8], damage: u8) -> Result<Self> {
        let &[sigma, z, message, ..] = secrets.as_chunks().0 else {
            return Err("too few bytes".into());
        };
        let parts = [[1; 32], sigma, z];
        let share = PrivateKey::share_from_parts(cpu, parameters, &parts);
        let expanded = share.with_expanded(|parts| parts.concat());
        let key = checked(PrivateKey::from_expanded(cpu, parameters, &expanded))?;
        let known = checked(PublicKey::new(cpu, parameters, key.public_key()))?;
        let mut sound = vec![0; parameters.ciphertext_len()];
        checked(known.encapsulate(&message, &mut sound, &mut [0; 32]))?;
        let received = sound.iter().map(|byte| byte ^ damage).collect();
        Ok(Self { cpu, parameters, parts, share, key, known, message, sound, received })
    }

    fn run(&mut self, operation: Operation) -> Result<()> {
        checked(operation(self, black_box(&mut [0; 32])))
    }
}

fn checked<T>(result: std::result::Result<T, WrongLength>) -> Result<T> {
    Ok(result.or(Err("a length is wrong"))?)
}

/// Times fixed secrets against fresh ones, and then a valid ciphertext against a damaged one.
pub(crate) fn timed(pairs: u32) -> Result<()> {
    let Some(cpu) = Cpu::detected() else {
        println!("ml-kem   not timed: this CPU lacks AVX-512 IFMA");
        return Ok(());
    };
    // These are quick, so they can be timed more often than a code-based KEM.
    let score_of = |parameters, operation: Operation, is_rejection: bool| {
        score(10 * pairs, &|bytes, class| {
            let mut setting = match is_rejection {
                true => Setting::new(cpu, parameters, &[2; 96], class)?,
                false => Setting::new(cpu, parameters, bytes, 0)?,
            };
            Ok(Box::new(move || setting.run(operation)) as Work)
        })
    };

    let leaky: Operation = |with, out| {
        planted::planted_early_exit(&with.received, &with.sound);
        with.key.decapsulate(&with.received, out)
    };
    let planted = score_of(&ML_KEM_768, leaky, true)?;
    println!("ml-kem   timed: a planted early exit scores {planted:.1}");
    if planted <= LIMIT {
        return Err("the timing test missed the leak planted in ML-KEM".into());
    }

    let [.., (_, by_key), (_, by_share)] = OPERATIONS;
    let rejections = [("rejection", by_key), ("rejection by a share", by_share)];
    for (level, parameters) in LEVELS {
        let mut listed = Vec::new();
        for (index, (name, operation)) in OPERATIONS.into_iter().chain(rejections).enumerate() {
            let score = score_of(parameters, operation, index >= OPERATIONS.len())?;
            if score > LIMIT {
                return Err(format!(
                    "{level}: the time of {name} depends on a secret ({score:.1})"
                )
                .into());
            }
            listed.push(format!("{name} {score:.1}"));
        }
        println!("ml-kem   timed: {level:<11} {}", listed.join(", "));
    }
    Ok(())
}

/// One of the two runs damages its ciphertexts, so a rejection must look like a success too.
pub(crate) fn traced(secret: &str) -> Result<()> {
    let cpu = Cpu::detected().ok_or("the ML-KEM kernel cannot run here")?;
    let (secrets, damage) = (stream(secret.as_bytes())(96), 0x55 * u8::from(secret == "2"));
    let mut settings = Vec::new();
    for (_, parameters) in LEVELS {
        settings.push(Setting::new(cpu, parameters, &secrets, damage)?);
    }
    mark();
    for setting in &mut settings {
        OPERATIONS.iter().try_for_each(|(_, operation)| setting.run(*operation))?;
    }
    mark();
    Ok(())
}
