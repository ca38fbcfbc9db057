//! `kemtls ca`: the subcommands of a CA in a folder, and `ca init`, which makes one.

pub(crate) mod issue;
pub(crate) mod records;

use std::path::{Path, PathBuf};

use kemtls_ca::Ca;
use kemtls_crypto::ALGORITHMS;
use kemtls_pki::{ErrorKind, LoadOptions};
use kemtls_traits::SignatureAlgorithm;
use kemtls_util::{
    file::{Access, AtomicFile},
    time::format_time,
};

use crate::{
    failure::Failure,
    options::{self, Passphrases},
    output,
};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Make a root and an issuer; peers trust DIR/trust.pem
    Init(Init),
    /// Make a key and its certificate
    Issue(issue::Issue),
    /// Certify the key of a request, once its sender has shown that it holds that key
    Sign(issue::Sign),
    /// Challenge the sender of an unsigned request, who replies with `csr answer`
    Challenge(issue::Challenge),
    /// Revoke a certificate; `ca crl` then tells peers
    Revoke(records::Revoke),
    /// Sign the list of revoked certificates
    Crl(records::Crl),
    /// List the certificates issued
    List(records::List),
}

#[derive(clap::Args)]
pub(crate) struct Init {
    /// The CA's folder
    dir: PathBuf,
    /// The root's signature algorithm
    #[arg(long, value_name = "SIG", default_value = options::DEFAULT_CA)]
    alg: String,
    /// The issuer's signature algorithm [default: the root's]
    #[arg(long, value_name = "SIG")]
    issuer_alg: Option<String>,
    /// Replace a CA that is in DIR, destroying its keys
    #[arg(long)]
    force: bool,
}

pub(crate) fn run(
    command: Command,
    load: LoadOptions<'_>,
    passphrases: &Passphrases,
) -> Result<(), Failure> {
    match command {
        Command::Init(args) => init(args, passphrases),
        Command::Issue(args) => issue::issue(args, load, passphrases),
        Command::Sign(args) => issue::sign(args, load),
        Command::Challenge(args) => issue::challenge(args, load),
        Command::Revoke(args) => records::revoke(args, load),
        Command::Crl(args) => records::crl(args, load),
        Command::List(args) => records::list(args, load),
    }
}

fn init(args: Init, passphrases: &Passphrases) -> Result<(), Failure> {
    let root = ca_algorithm(&args.alg)?;
    let issuer = args.issuer_alg.as_deref().map_or(Ok(root), ca_algorithm)?;
    let (encryption, overwrite) = (passphrases.for_new_key()?, options::overwrite(args.force));
    let ca = Ca::new(root, issuer)?;
    let saved = match encryption.passphrase() {
        Some(passphrase) => ca.save_encrypted(&args.dir, overwrite, passphrase),
        None => ca.save(&args.dir, overwrite),
    };
    let ca = saved.map_err(|error| match error.kind() {
        ErrorKind::Exists if error.path() == Some(&args.dir) => Failure::new(format_args!(
            "{}: a CA already exists there; --force replaces it, destroying its keys",
            args.dir.display()
        )),
        _ => error.into(),
    })?;
    let file = |name| args.dir.join(name).display().to_string();
    output::print(&output::fields(
        &format!("Made a CA in {}", args.dir.display()),
        &[
            ("root", root.to_string()),
            ("issuer", issuer.to_string()),
            ("valid until", format_time(ca.not_after())),
            ("keys", encryption.passphrase().map_or("not encrypted", |_| "encrypted").into()),
            ("peers trust", file("trust.pem")),
            ("keep offline", format!("{} (issuing does not need it)", file("root.key"))),
        ],
    ))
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

fn create(ca: &Path, out: &Path, force: bool) -> Result<AtomicFile, Failure> {
    refuse_the_cas_own_files(ca, out)?;
    Ok(AtomicFile::create(out, Access::Public, options::overwrite(force))?)
}

/// Even `--force` must not let an output replace one of the CA's keys or records.
fn refuse_the_cas_own_files(ca: &Path, out: &Path) -> Result<(), Failure> {
    let Ok(target) = out.canonicalize() else { return Ok(()) };
    let is = |path: &Path, name| ca.join(name).canonicalize().is_ok_and(|own| own == path);
    let own = ["format", "root.pem", "root.key", "issuer.pem", "issuer.key", "trust.pem"];
    if own.into_iter().any(|name| is(&target, name))
        || target.ancestors().any(|folder| is(folder, "issued") || is(folder, "revoked.index"))
    {
        return Err(Failure::usage(format_args!("{} is the CA's own file", out.display())));
    }
    Ok(())
}
