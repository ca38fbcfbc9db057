//! `ca issue`, `ca sign` and `ca challenge`: the ways in which a key gets its certificate.

use std::{
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use kemtls_ca::{Binding, Ca, Csr, Possession, Request};
use kemtls_crypto::ALGORITHMS;
use kemtls_pki::LoadOptions;
use kemtls_traits::{Family, KeyAlgorithm};
use kemtls_util::text::from_hex;
use kemtls_util::{
    duration::{format_duration, parse_duration},
    file::{Access, FileSet},
    time::format_time,
};

use super::{create, open, refuse_the_cas_own_files};
use crate::{
    csr,
    failure::Failure,
    options::{self, Encryption, Passphrases},
    output, verify,
};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const CHALLENGE_LIFETIME: Duration = DAY.saturating_mul(7);

#[derive(clap::Args)]
pub(crate) struct Issue {
    /// The CA's folder
    dir: PathBuf,
    /// DNS names, wildcards such as *.example.com, IP addresses, and URIs such as spiffe://example.org/app
    #[arg(long, required = true, num_args = 1..)]
    name: Vec<String>,
    /// The key's algorithm: a KEM for KEMTLS, a signature algorithm for TLS 1.3. With several,
    /// each gets its own key and certificate, in PREFIX.ALG.key and PREFIX.ALG.pem
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = options::DEFAULT_KEY)]
    alg: Vec<String>,
    #[command(flatten)]
    terms: Terms,
    /// Write the key to PREFIX.key, and the certificate with its issuer to PREFIX.pem
    #[arg(long, value_name = "PREFIX")]
    out: PathBuf,
    /// Encrypt the new key with this file's first line; --passphrase-file only opens the CA's key
    #[arg(long, value_name = "FILE")]
    leaf_passphrase_file: Option<PathBuf>,
    /// Replace those files if they exist
    #[arg(long)]
    force: bool,
}

#[derive(clap::Args)]
pub(crate) struct Sign {
    /// The CA's folder
    dir: PathBuf,
    /// The request. Its names are certified as they stand: `csr verify` shows them
    #[arg(long, value_name = "FILE")]
    csr: PathBuf,
    #[command(flatten)]
    terms: Terms,
    /// Write the certificate with its issuer to FILE
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Replace FILE if it exists
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    proofs: csr::Proofs,
    /// Issuers besides this CA whose certificates may sign a statement of possession
    #[arg(long, value_name = "FILE")]
    signer_ca: Option<PathBuf>,
    /// Their revocation lists; may be repeated
    #[arg(long, value_name = "FILE|URL", requires = "signer_ca")]
    signer_crl: Vec<PathBuf>,
    /// What `ca challenge` wrote for this request
    #[arg(long, value_name = "FILE", requires = "answer")]
    challenge: Option<PathBuf>,
    /// What `csr answer` printed for that challenge
    #[arg(long, value_name = "HEX", requires = "challenge", value_parser = answer)]
    answer: Option<[u8; 32]>,
}

#[derive(clap::Args)]
pub(crate) struct Challenge {
    /// The CA's folder
    dir: PathBuf,
    /// The request, for a KEM key
    #[arg(long, value_name = "FILE")]
    csr: PathBuf,
    /// Write the challenge, which is good for a week, to FILE
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Replace FILE if it exists
    #[arg(long)]
    force: bool,
}

#[derive(clap::Args)]
pub(crate) struct Terms {
    /// Which side of a connection may use it
    #[arg(long, value_enum, ignore_case = true, default_value_t = Usage::Server)]
    usage: Usage,
    /// How long it is valid
    #[arg(long, value_name = "N", default_value_t = Request::DEFAULT_DAYS)]
    days: u32,
    /// The same as a time, such as 12h
    #[arg(long, value_name = "TIME", conflicts_with = "days", value_parser = lifetime)]
    lifetime: Option<Duration>,
    /// Where you publish the CA's CRL, for peers that fetch it
    #[arg(long, value_name = "URL")]
    crl_url: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Usage {
    Server,
    Client,
    Both,
}

pub(super) fn issue(
    args: Issue,
    load: LoadOptions<'_>,
    passphrases: &Passphrases,
) -> Result<(), Failure> {
    let mut algorithms = Vec::new();
    for name in &args.alg {
        let algorithm = ALGORITHMS.key_algorithm(name.trim())?;
        if !algorithms.contains(&algorithm) {
            algorithms.push(algorithm);
        }
    }
    let names: Vec<_> = args.name.iter().map(String::as_str).collect();
    let encryption = match &args.leaf_passphrase_file {
        Some(file) => passphrases.for_new_key_from(file)?,
        None => Encryption::default(),
    };
    let path = |algorithm: KeyAlgorithm, ending: &str| match algorithms.len() {
        1 => options::appended(&args.out, ending),
        _ => options::appended(
            &args.out,
            &format!(".{}{ending}", algorithm.info().name.to_lowercase()),
        ),
    };
    let ca = open(&args.dir, load)?;

    // All files are checked first, so that a refusal leaves no record of an unused certificate.
    let mut outputs = Vec::new();
    for &algorithm in &algorithms {
        let (key_path, chain_path) = (path(algorithm, ".key")?, path(algorithm, ".pem")?);
        let files = [(&*key_path, Access::Private), (&*chain_path, Access::Public)];
        files.iter().try_for_each(|(path, _)| refuse_the_cas_own_files(&args.dir, path))?;
        let files = FileSet::create(files, options::overwrite(args.force))?;
        outputs.push((algorithm, files, key_path, chain_path));
    }
    for (algorithm, files, key_path, chain_path) in outputs {
        let identity = ca.issue(&Request::new(&names, algorithm).terms(args.terms.for_the_ca()))?;
        let (key, chain) = (encryption.encode(identity.key())?, identity.chain().to_pem());
        files.commit([&key, chain.as_bytes()])?;
        let fields = [
            ("names", identity.names().join(", ")),
            ("algorithm", algorithm.to_string()),
            ("valid until", format_time(identity.not_after())),
            ("certificate", chain_path.display().to_string()),
            ("private key", encryption.describe(&key_path)),
        ];
        args.terms.report(&ca, algorithm, &chain_path, &fields)?;
    }
    Ok(())
}

pub(super) fn sign(args: Sign, load: LoadOptions<'_>) -> Result<(), Failure> {
    let ca = open(&args.dir, load)?;
    let file = create(&args.dir, &args.out, args.force)?;
    let request = Csr::load_with(&args.csr, load)?;
    let mut policy = args.proofs.policy();
    if let Some(issuers) = &args.signer_ca {
        policy = policy.signers(verify::trust_store(issuers, &args.signer_crl, load)?);
    }
    let (accepted, possession) = match args.challenge.zip(args.answer) {
        Some((challenge, answer)) => {
            let challenge = kemtls_ca::Challenge::load_with(challenge, load)?;
            let binding = Binding::to_request(&request);
            let accepted = ca.accept_answer(&request, &challenge, binding, &answer);
            (
                accepted.map_err(|error| csr::refused(&args.csr, &error, "")),
                "answered challenge".into(),
            )
        }
        None => {
            let advice = match request.possession() {
                Possession::Challenge if request.check_names().is_ok() => {
                    csr::challenge_steps(&args.csr, Some(&args.dir), None, Some(&args.out))
                }
                _ => String::new(),
            };
            let accepted = ca.accept(&request, &policy);
            (
                accepted.map_err(|error| csr::refused(&args.csr, &error, &advice)),
                csr::method(&request),
            )
        }
    };
    let issued = ca.sign(&accepted?, &args.terms.for_the_ca())?;
    file.commit(issued.chain.to_pem().as_bytes())?;

    let algorithm = request.public_key().algorithm();
    args.terms.report(
        &ca,
        algorithm,
        &args.out,
        &[
            ("names", issued.summary.names.join(", ")),
            ("left out", request.left_out().join(", ")),
            ("algorithm", algorithm.to_string()),
            ("possession", possession),
            ("valid until", format_time(issued.summary.not_after)),
            ("certificate", args.out.display().to_string()),
        ],
    )
}

pub(super) fn challenge(args: Challenge, load: LoadOptions<'_>) -> Result<(), Failure> {
    let ca = Ca::open_with(&args.dir, load)?;
    let file = create(&args.dir, &args.out, args.force)?;
    let request = Csr::load_with(&args.csr, load)?;
    let challenge = ca
        .challenge_request(&request, CHALLENGE_LIFETIME)
        .map_err(|error| csr::refused(&args.csr, &error, ""))?;
    file.commit(challenge.to_pem().as_bytes())?;
    let [dir, csr, out] = [&args.dir, &args.csr, &args.out].map(|path| output::word(path));
    output::print_beside(
        &args.out,
        &output::fields(
            &format!("Wrote a challenge to {out}"),
            &[
                ("names", request.names().join(", ")),
                ("valid until", format_time(challenge.not_after())),
                ("they run", format!("kemtls csr answer {csr} --key KEY --challenge {out}")),
                (
                    "then you",
                    format!(
                        "kemtls ca sign {dir} --csr {csr} --challenge {out} --answer HEX --out FILE"
                    ),
                ),
            ],
        ),
    )
}

/// A number alone is refused, since it may be meant as days or as seconds.
pub(super) fn lifetime(text: &str) -> Result<Duration, &'static str> {
    if text.trim().parse::<f64>().is_ok() {
        return Err("the time needs its unit, as in 12h or 30d");
    }
    parse_duration(text, Duration::ZERO)
}

fn answer(text: &str) -> Result<[u8; 32], &'static str> {
    let bytes = from_hex(text.trim()).and_then(|bytes| bytes.try_into().ok());
    bytes.ok_or("expected the 64 digits of `csr answer`")
}

impl Terms {
    pub(crate) fn for_the_ca(&self) -> kemtls_ca::Terms {
        let terms = kemtls_ca::Terms::default().lifetime(self.lifetime()).usage(match self.usage {
            Usage::Server => kemtls_pki::Usage::Server,
            Usage::Client => kemtls_pki::Usage::Client,
            Usage::Both => kemtls_pki::Usage::Both,
        });
        self.crl_url.iter().fold(terms, |terms, url| terms.crl_url(url))
    }

    fn lifetime(&self) -> Duration {
        self.lifetime.unwrap_or(DAY.saturating_mul(self.days))
    }

    fn report(
        &self,
        ca: &Ca,
        leaf: KeyAlgorithm,
        file: &Path,
        fields: &[(&str, String)],
    ) -> Result<(), Failure> {
        let end = SystemTime::now().checked_add(self.lifetime());
        if end.is_none_or(|end| end > ca.not_after()) {
            output::note(format_args!(
                "warning: the lifetime of {} was cut: the issuer expires at {}",
                format_duration(self.lifetime()),
                format_time(ca.not_after())
            ));
        }
        warn_about_stock_clients(ca, leaf);
        let side = match self.usage {
            Usage::Server => "server",
            Usage::Client => "client",
            Usage::Both => "server and client",
        };
        output::print_beside(file, &output::fields(&format!("Issued a {side} certificate"), fields))
    }
}

/// A signing certificate is often meant for browsers, which cannot check a composite signature.
/// A KEM certificate gets no warning, since its peers need KEMTLS anyway.
fn warn_about_stock_clients(ca: &Ca, leaf: KeyAlgorithm) {
    let signers = [ca.issuer_algorithm(), ca.root_algorithm()];
    let composite = signers.into_iter().find(|signer| signer.info().family == Family::Hybrid);
    if let (KeyAlgorithm::Signature(_), Some(composite)) = (leaf, composite) {
        output::note(format_args!(
            "warning: stock clients (browsers, curl, OpenSSL) cannot check this certificate, \
             since its CA signs with the composite {composite}\n  \
             for them, issue from `kemtls ca init DIR --alg ECDSA-P256`, or `--alg ML-DSA-65` if \
             they have OpenSSL 3.5 or later"
        ));
    }
}
