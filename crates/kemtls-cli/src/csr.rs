//! `kemtls csr`: makes and checks certificate requests, and answers the challenge for a KEM key.

use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
    time::SystemTime,
};

use kemtls_ca::{Binding, Ca, Challenge, Csr, CsrPolicy, Possession};
use kemtls_crypto::ALGORITHMS;
use kemtls_pki::{Identity, LoadOptions, PrivateKey};
use kemtls_pop::Parameters;
use kemtls_util::file::{Access, AtomicFile, FileSet};
use kemtls_util::text::hex;

use crate::{
    failure::{Failure, describe},
    options::{self, Encryption, Passphrases},
    output, verify,
};

/// The default of `--allow-parties`, as it would be typed.
static ALLOWED_PARTIES: LazyLock<String> =
    LazyLock::new(|| CsrPolicy::DEFAULT_PARTIES.map(|number| number.to_string()).join(","));

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Make a key and a request for its certificate
    New(New),
    /// Check a request's signature, proof or statement
    Verify(Verify),
    /// Print the answer to a CA's challenge
    Answer(Answer),
}

#[derive(clap::Args)]
pub(crate) struct New {
    /// DNS names, wildcards such as *.example.com, IP addresses, and URIs such as spiffe://example.org/app
    #[arg(long, required = true, num_args = 1..)]
    name: Vec<String>,
    /// The new key's algorithm: a KEM for KEMTLS, a signature algorithm for TLS 1.3
    #[arg(long, default_value = options::DEFAULT_KEY)]
    alg: String,
    /// Make a KEM key together with a proof of possession, which spares the CA's challenge. The
    /// proof has had no outside review, and a flaw in it could leak the key
    #[arg(long, conflicts_with_all = ["key", "signer_cert"])]
    proof: bool,
    #[arg(help = format!(
        "As --proof, among {} simulated parties. More make it shorter and slower \
         [with --proof alone: {}]",
        choice_of_parties(),
        Csr::DEFAULT_PARTIES,
    ))]
    #[arg(long, value_name = "N", conflicts_with_all = ["key", "signer_cert"])]
    parties: Option<u32>,
    /// Ask for a key that exists already
    #[arg(long, value_name = "FILE", conflicts_with = "alg")]
    key: Option<PathBuf>,
    /// Vouch for a KEM key with this signing certificate for the same names (RFC 9883)
    #[arg(long, value_name = "FILE", requires = "signer_key")]
    signer_cert: Option<PathBuf>,
    /// That certificate's private key
    #[arg(long, value_name = "FILE", requires = "signer_cert")]
    signer_key: Option<PathBuf>,
    /// Write the request to PREFIX.csr, and a new key to PREFIX.key, encrypted if a passphrase is given
    #[arg(long, value_name = "PREFIX")]
    out: PathBuf,
    /// Replace those files if they exist
    #[arg(long)]
    force: bool,
}

#[derive(clap::Args)]
pub(crate) struct Verify {
    /// The request
    file: PathBuf,
    #[command(flatten)]
    proofs: Proofs,
    /// For a statement: the folder of the signer's CA, or the certificate of its issuer
    #[arg(long, value_name = "DIR|FILE")]
    ca: Option<PathBuf>,
    /// That issuer's revocation lists; may be repeated
    #[arg(long, value_name = "FILE|URL", requires = "ca")]
    crl: Vec<PathBuf>,
}

#[derive(clap::Args)]
pub(crate) struct Answer {
    /// Your own request, to which the answer is bound
    csr: PathBuf,
    /// Its private key
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    /// What the CA's `ca challenge` wrote
    #[arg(long, value_name = "FILE")]
    challenge: PathBuf,
}

#[derive(clap::Args)]
pub(crate) struct Proofs {
    #[arg(help = format!(
        "The numbers of parties that a proof may have, each {}. The last takes seconds to check",
        choice_of_parties(),
    ))]
    #[arg(
        long,
        value_name = "LIST",
        value_delimiter = ',',
        default_value = ALLOWED_PARTIES.as_str(),
        value_parser = parties,
    )]
    allow_parties: Vec<u32>,
}

impl Proofs {
    pub(crate) fn policy(&self) -> CsrPolicy {
        CsrPolicy::default().parties(&self.allow_parties)
    }
}

fn parties(text: &str) -> Result<u32, String> {
    let number = text.trim().parse().ok().filter(|number| Parameters::PARTIES.contains(number));
    number.ok_or_else(|| format!("expected {}", choice_of_parties()))
}

/// The numbers of parties that a proof can have, as "1, 2 or 3".
pub(crate) fn choice_of_parties() -> String {
    let [others @ .., last] = Parameters::PARTIES.map(|number| number.to_string());
    format!("{} or {last}", others.join(", "))
}

pub(crate) fn run(
    command: Command,
    load: LoadOptions<'_>,
    passphrases: &Passphrases,
) -> Result<(), Failure> {
    match command {
        Command::New(args) => new(args, load, passphrases),
        Command::Verify(args) => check(args, load),
        Command::Answer(args) => answer(args, load),
    }
}

/// What `csr new` writes.
enum Files {
    Request(AtomicFile),
    WithKey(FileSet<2>),
}

fn new(args: New, load: LoadOptions<'_>, passphrases: &Passphrases) -> Result<(), Failure> {
    let algorithm = ALGORITHMS.key_algorithm(&args.alg)?;
    let names: Vec<_> = args.name.iter().map(String::as_str).collect();
    let key_path = options::appended(&args.out, ".key")?;
    let csr_path = options::appended(&args.out, ".csr")?;
    let existing = args.key.as_ref().map(|key| PrivateKey::load_with(key, load)).transpose()?;
    let signer = args.signer_cert.as_ref().zip(args.signer_key.as_ref());
    let signer = signer.map(|(cert, key)| Identity::load_with(cert, key, load)).transpose()?;
    let overwrite = options::overwrite(args.force);
    let encryption =
        if existing.is_some() { Encryption::default() } else { passphrases.for_new_key()? };
    let files = match existing {
        Some(_) => Files::Request(AtomicFile::create(&csr_path, Access::Public, overwrite)?),
        None => {
            let both = [(&*key_path, Access::Private), (&*csr_path, Access::Public)];
            Files::WithKey(FileSet::create(both, overwrite)?)
        }
    };

    let (key, csr) = if args.proof || args.parties.is_some() {
        Csr::generate(&names, algorithm, args.parties.unwrap_or(Csr::DEFAULT_PARTIES))?
    } else {
        let key = existing.map_or_else(|| PrivateKey::generate(algorithm), Ok)?;
        let csr = match &signer {
            Some(signer) => Csr::with_statement(&names, &key.public_key(), signer)?,
            None => Csr::new(&names, &key)?,
        };
        (key, csr)
    };
    match files {
        Files::Request(file) => file.commit(csr.to_pem().as_bytes())?,
        Files::WithKey(both) => {
            both.commit([&encryption.encode(&key)?, csr.to_pem().as_bytes()])?
        }
    }

    let key_path = args.key.unwrap_or(key_path);
    let files = [
        ("request", csr_path.display().to_string()),
        ("private key", encryption.describe(&key_path)),
    ];
    let next = match csr.possession() {
        Possession::Challenge => format!(
            "A KEM key cannot sign its request, so the CA will challenge it. Next:{}\n",
            challenge_steps(&csr_path, None, Some(&key_path), None)
        ),
        _ => String::new(),
    };
    output::print(&(summary("Made a certificate request", &csr, &files) + &next))
}

/// The commands that get an unsigned request signed, with the paths that are known.
pub(crate) fn challenge_steps(
    csr: &Path,
    ca: Option<&Path>,
    key: Option<&Path>,
    out: Option<&Path>,
) -> String {
    let beside = |ending| output::word(&csr.with_extension(ending));
    let (challenge, out) = (beside("challenge"), out.map_or_else(|| beside("pem"), output::word));
    let [ca, key] =
        [(ca, "DIR"), (key, "KEY")].map(|(path, or)| path.map_or(or.into(), output::word));
    let csr = output::word(csr);
    format!(
        "\n  at the CA     kemtls ca challenge {ca} --csr {csr} --out {challenge}\
         \n  at the key    kemtls csr answer {csr} --key {key} --challenge {challenge}\
         \n  at the CA     kemtls ca sign {ca} --csr {csr} --challenge {challenge} --answer HEX \
         --out {out}"
    )
}

fn check(args: Verify, load: LoadOptions<'_>) -> Result<(), Failure> {
    let csr = Csr::load_with(&args.file, load)?;
    let (policy, now) = (args.proofs.policy(), SystemTime::now());
    let outcome = match &args.ca {
        Some(folder) if folder.is_dir() && !args.crl.is_empty() => {
            return Err(Failure::usage("--crl is for an issuer's file; a CA's folder has its own"));
        }
        Some(folder) if folder.is_dir() => {
            Ca::open_with(folder, load)?.accept(&csr, &policy).map(drop)
        }
        Some(file) => csr.verify(&policy.signers(verify::trust_store(file, &args.crl, load)?), now),
        None => csr.verify(&policy, now),
    };
    let folder = args.ca.as_deref().filter(|ca| ca.is_dir());
    outcome.map_err(|error| {
        let advice = match csr.possession() {
            Possession::Statement if folder.is_none() => {
                "\n  --ca takes the folder of the signer's CA, or the certificate of its issuer"
                    .into()
            }
            Possession::Challenge if csr.check_names().is_ok() => {
                challenge_steps(&args.file, folder, None, None)
            }
            _ => String::new(),
        };
        refused(&args.file, &error, &advice)
    })?;
    output::print(&summary(&format!("{}: OK", args.file.display()), &csr, &[]))
}

fn answer(args: Answer, load: LoadOptions<'_>) -> Result<(), Failure> {
    let csr = Csr::load_with(&args.csr, load)?;
    let key = PrivateKey::load_with(&args.key, load)?;
    let challenge = Challenge::load_with(&args.challenge, load)?;
    if key.public_key() != *csr.public_key() {
        let [key, csr] = [&args.key, &args.csr].map(|path| path.display());
        return Err(Failure::new(format_args!("{key} does not belong to {csr}")));
    }
    let answer = Challenge::answer(&key, challenge.ciphertext(), Binding::to_request(&csr))?;
    // Whoever answers for a request that another wrote vouches for that one's names.
    output::note(format_args!("answering for {}", csr.names().join(", ")));
    output::print(&format!("{}\n", hex(answer)))
}

pub(crate) fn refused(file: &Path, error: &kemtls_pki::Error, advice: &str) -> Failure {
    Failure::new(format_args!("{}: {}{advice}", file.display(), describe(error.clone())))
}

pub(crate) fn method(csr: &Csr) -> String {
    match (csr.possession(), csr.parties()) {
        (Possession::Generation, Some(parties)) => {
            format!("verifiable generation ({parties} parties)")
        }
        (Possession::Statement, _) => "statement (RFC 9883)".into(),
        (Possession::Challenge, _) => "none: it needs a challenge".into(),
        (other, _) => other.to_string(),
    }
}

pub(crate) fn summary(heading: &str, csr: &Csr, more: &[(&str, String)]) -> String {
    let fields = [
        ("subject", csr.subject().into()),
        ("names", csr.names().join(", ")),
        ("left out", csr.left_out().join(", ")),
        ("key", csr.public_key().algorithm().to_string()),
        ("key SHA-256", hex(csr.public_key().fingerprint())),
        ("possession", method(csr)),
    ];
    output::fields(heading, &[&fields, more].concat())
}
