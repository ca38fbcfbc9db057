//! `ca init`, `ca import` and `ca rotate`: the CA's own keys and certificates.

use std::path::{Path, PathBuf};

use kemtls_ca::{Ca, NewIssuer, Permitted};
use kemtls_crypto::ALGORITHMS;
use kemtls_pki::{CertificateSummary, Error, ErrorKind, LoadOptions, PrivateKey};
use kemtls_traits::SignatureAlgorithm;
use kemtls_util::time::format_time;

use crate::{
    failure::Failure,
    options::{self, Passphrases},
    output,
};

/// Other CAs cannot check a request that is signed with a composite.
const DEFAULT_EXTERNAL: &str = "ML-DSA-65";

#[derive(clap::Args)]
pub(crate) struct Init {
    /// The CA's folder
    dir: PathBuf,
    #[arg(long, value_name = "SIG")]
    #[arg(help = format!(
        "The root's signature algorithm [default: {}; with --external the issuer's, and {DEFAULT_EXTERNAL}]",
        options::DEFAULT_CA
    ))]
    alg: Option<String>,
    #[command(flatten)]
    issuer: IssuerOptions,
}

#[derive(clap::Args)]
pub(crate) struct Rotate {
    /// The CA's folder
    dir: PathBuf,
    #[command(flatten)]
    root_key: RootKey,
    #[command(flatten)]
    issuer: IssuerOptions,
}

#[derive(clap::Args)]
pub(crate) struct Import {
    /// The CA's folder, which is made if --key is given
    dir: PathBuf,
    /// The issuer's certificate, and any CAs between it and the root
    #[arg(long, value_name = "FILE")]
    cert: PathBuf,
    /// The root that peers trust
    #[arg(long, value_name = "FILE")]
    root: PathBuf,
    /// The issuer's key [default: the one that --external made]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

#[derive(clap::Args)]
struct IssuerOptions {
    /// The issuer's signature algorithm [default: the root's, or in a rotation the last issuer's]
    #[arg(long, value_name = "SIG")]
    issuer_alg: Option<String>,
    /// Let the issuer certify only these: a domain with all below it, a network such as 10.0.0.0/8,
    /// or spiffe://HOST [default: all names, or in a rotation the last issuer's]
    #[arg(long, value_name = "NAME", num_args = 1.., value_delimiter = ',')]
    permit: Vec<String>,
    /// Write only the issuer's key and its request, for another CA to sign; then run `ca import`
    #[arg(long)]
    external: bool,
    /// Replace a request that awaits its answer, or for `ca init` a CA, destroying its keys
    #[arg(long)]
    force: bool,
}

#[derive(clap::Args)]
pub(crate) struct RootKey {
    /// The root's key, which signs and revokes issuers [default: DIR/root.key]
    #[arg(long, value_name = "FILE")]
    root_key: Option<PathBuf>,
}

pub(super) fn init(args: Init, passphrases: &Passphrases) -> Result<(), Failure> {
    let Init { dir, alg, issuer: options } = args;
    let default = if options.external { DEFAULT_EXTERNAL } else { options::DEFAULT_CA };
    let root = ca_algorithm(alg.as_deref().unwrap_or(default))?;
    let (issuer, permitted) = (options.algorithm()?.unwrap_or(root), options.permitted()?);
    let (encryption, overwrite) = (passphrases.for_new_key()?, options::overwrite(options.force));
    if options.external {
        let request =
            Ca::request_issuer(&dir, issuer, &permitted, encryption.passphrase(), overwrite)?;
        return report_request(&dir, &request);
    }
    let ca = Ca::new_permitting(root, issuer, &permitted, &ALGORITHMS)?;
    let saved = match encryption.passphrase() {
        Some(passphrase) => ca.save_encrypted(&dir, overwrite, passphrase),
        None => ca.save(&dir, overwrite),
    };
    let ca = saved.map_err(|error| match error.kind() {
        ErrorKind::Exists if error.path() == Some(&dir) => Failure::new(format_args!(
            "{}: a CA already exists there; --force replaces it, destroying its keys",
            dir.display()
        )),
        _ => error.into(),
    })?;
    let root_key = dir.join("root.key");
    let more = [
        ("keys", encryption.passphrase().map_or("not encrypted", |_| "encrypted").into()),
        ("keep offline", format!("{} (issuing does not need it)", root_key.display())),
    ];
    report("Made a CA in", &ca, &dir, &more)
}

pub(super) fn rotate(args: Rotate, load: LoadOptions<'_>) -> Result<(), Failure> {
    let Rotate { dir, root_key, issuer: options } = args;
    let mut issuer =
        options.algorithm()?.into_iter().fold(NewIssuer::default(), NewIssuer::algorithm);
    if !options.permit.is_empty() {
        issuer = issuer.permitted(options.permitted()?);
    }
    if options.external {
        if root_key.root_key.is_some() {
            return Err(Failure::usage(
                "with --external another CA signs, so --root-key has no use",
            ));
        }
        let request =
            Ca::request_next_issuer(&dir, &issuer, options::overwrite(options.force), load)?;
        return report_request(&dir, &request);
    }
    let otherwise = "--external writes a request for it to sign";
    let ca = root_key.sign(&dir, load, otherwise, |key| Ca::rotate(&dir, key, &issuer, load))?;
    report_change("Made a new issuer in", &ca, &dir)
}

pub(super) fn import(args: Import, load: LoadOptions<'_>) -> Result<(), Failure> {
    let ca = Ca::import(&args.dir, &args.cert, &args.root, args.key.as_deref(), load)?;
    report_change("Imported an issuer into", &ca, &args.dir)
}

impl IssuerOptions {
    fn algorithm(&self) -> Result<Option<&'static SignatureAlgorithm>, Failure> {
        self.issuer_alg.as_deref().map(ca_algorithm).transpose()
    }

    fn permitted(&self) -> Result<Permitted, Error> {
        Permitted::only(&self.permit.iter().map(String::as_str).collect::<Vec<_>>())
    }
}

impl RootKey {
    /// Runs `job` with the root's key. `otherwise` is what to do if another CA holds that.
    pub(super) fn sign<T>(
        &self,
        dir: &Path,
        load: LoadOptions<'_>,
        otherwise: &str,
        job: impl FnOnce(&PrivateKey) -> Result<T, Error>,
    ) -> Result<T, Failure> {
        let file = self.root_key.clone().unwrap_or_else(|| dir.join("root.key"));
        if self.root_key.is_none() && !file.exists() {
            // A folder that is no CA's has a better message.
            Ca::open_with(dir, load)?;
            return Err(Failure::new(format_args!(
                "this needs the root's key, and there is no {}\n  name it with --root-key; if \
                 another CA holds it, {otherwise}",
                file.display()
            )));
        }
        job(&PrivateKey::load_with(&file, load)?).map_err(|error| match *error.kind() {
            ErrorKind::KeyMismatch { certified, held, files: None } => {
                let files = Some((dir.join("root.pem"), file));
                Error::from(ErrorKind::KeyMismatch { files, certified, held }).into()
            }
            _ => error.into(),
        })
    }
}

fn ca_algorithm(name: &str) -> Result<&'static SignatureAlgorithm, Failure> {
    ALGORITHMS.signature(name).map_err(|unknown| match ALGORITHMS.kem(name) {
        Ok(kem) => Failure::usage(format_args!(
            "{kem} is a KEM, and a CA must sign: take a signature algorithm, such as {} or \
             ML-DSA-65\n  KEM keys go into the certificates that it issues: `kemtls ca issue --alg {kem}`",
            options::DEFAULT_CA
        )),
        Err(_) => unknown.into(),
    })
}

fn report_request(dir: &Path, request: &Path) -> Result<(), Failure> {
    let algorithm = kemtls_ca::Csr::load(request)?.public_key().algorithm();
    let hint = match algorithm.info().is_post_quantum() {
        true => " (for a CA that lacks it, add --issuer-alg ECDSA-P256 --force)",
        false => "",
    };
    output::print(&output::fields(
        &format!("Made an issuer's key and its request in {}", dir.display()),
        &[
            ("issuer", format!("{algorithm}{hint}")),
            ("request", format!("{} (have it signed as a subordinate CA)", request.display())),
            ("then run", format!("kemtls ca import {} --cert FILE --root FILE", output::word(dir))),
        ],
    ))
}

fn report_change(heading: &str, ca: &Ca, dir: &Path) -> Result<(), Failure> {
    let issuers = ca.issuers()?;
    let former = issuers.get(1).and_then(|issuer| issuer.file.as_ref());
    let next = format!("kemtls ca crl {} --out FILE (if peers check CRLs)", output::word(dir));
    let more =
        former.map(|file| [("former issuer", file.display().to_string()), ("now run", next)]);
    super::warn_if_it_ends_soon(ca, dir);
    report(heading, ca, dir, more.as_ref().map_or(&[], |more| more))
}

fn report(heading: &str, ca: &Ca, dir: &Path, more: &[(&str, String)]) -> Result<(), Failure> {
    let path = ca.issuer().certificates().chain([ca.root().leaf()]);
    let path = path.map(CertificateSummary::from_der).collect::<Result<Vec<_>, _>>()?;
    let constraints =
        path.iter().map(|ca| ca.name_constraints.join(", ")).filter(|list| !list.is_empty());
    let fields = [
        ("root", ca.root_algorithm().to_string()),
        ("issuer", ca.issuer_algorithm().to_string()),
        ("permits", constraints.collect::<Vec<_>>().join("; and above it: ")),
        ("valid until", format_time(ca.not_after())),
        ("peers trust", dir.join("trust.pem").display().to_string()),
    ];
    output::print(&output::fields(
        &format!("{heading} {}", dir.display()),
        &[&fields, more].concat(),
    ))
}
