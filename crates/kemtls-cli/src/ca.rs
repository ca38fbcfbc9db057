mod records;

use std::{
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use kemtls_crypto::ALGORITHMS;
use kemtls_pki::{Access, AtomicFile, Ca, ErrorKind, LoadOptions, Request, format_time};
use kemtls_traits::{Family, KeyAlgorithm, SignatureAlgorithm};

use crate::{failure::Failure, options, output};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Make a root and an issuer; peers trust DIR/root.pem
    Init(Init),
    /// Make a key and its certificate
    Issue(Issue),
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

#[derive(clap::Args)]
pub(crate) struct Issue {
    /// The CA's folder
    dir: PathBuf,
    /// DNS names, wildcards such as *.example.com, and IP addresses
    #[arg(long, required = true, num_args = 1..)]
    name: Vec<String>,
    /// The key's algorithm: a KEM for KEMTLS, a signature algorithm for TLS 1.3
    #[arg(long, default_value = options::DEFAULT_KEY)]
    alg: String,
    /// Which side of a connection may use it
    #[arg(long, value_enum, ignore_case = true, default_value_t = Usage::Server)]
    usage: Usage,
    /// How long it is valid
    #[arg(long, value_name = "N", default_value_t = Request::DEFAULT_DAYS)]
    days: u32,
    /// Write the key to PREFIX.key, and the certificate with its issuer to PREFIX.pem
    #[arg(long, value_name = "PREFIX")]
    out: PathBuf,
    /// Replace those files if they exist
    #[arg(long)]
    force: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Usage {
    Server,
    Client,
    Both,
}

pub(crate) fn run(command: Command, load: LoadOptions<'_>) -> Result<(), Failure> {
    match command {
        Command::Init(args) => init(args),
        Command::Issue(args) => issue(args, load),
        Command::Revoke(args) => records::revoke(args, load),
        Command::Crl(args) => records::crl(args, load),
        Command::List(args) => records::list(args, load),
    }
}

fn init(args: Init) -> Result<(), Failure> {
    let root = ca_algorithm(&args.alg)?;
    let issuer = args.issuer_alg.as_deref().map_or(Ok(root), ca_algorithm)?;
    let saved = Ca::new(root, issuer)?.save(&args.dir, options::overwrite(args.force));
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
            ("peers trust", file("root.pem")),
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

fn issue(args: Issue, load: LoadOptions<'_>) -> Result<(), Failure> {
    let algorithm = ALGORITHMS.key_algorithm(&args.alg)?;
    let (usage, usage_name) = match args.usage {
        Usage::Server => (kemtls_pki::Usage::Server, "server"),
        Usage::Client => (kemtls_pki::Usage::Client, "client"),
        Usage::Both => (kemtls_pki::Usage::Both, "server and client"),
    };
    let names: Vec<_> = args.name.iter().map(String::as_str).collect();
    let request = Request::new(&names, algorithm).usage(usage).days(args.days);
    let (key_path, chain_path) = (appended(&args.out, ".key")?, appended(&args.out, ".pem")?);
    let ca = Ca::open_with(&args.dir, load)?;
    refuse_the_cas_own_files(&args.dir, &chain_path)?;

    // Before issuing, so that a refusal leaves no record of a certificate that nobody got.
    let overwrite = options::overwrite(args.force);
    let key_file = AtomicFile::create(&key_path, Access::Private, overwrite)?;
    let chain_file = AtomicFile::create(&chain_path, Access::Public, overwrite)?;
    let lifetime = Duration::from_secs(u64::from(args.days) * 24 * 60 * 60);
    let is_cut = SystemTime::now().checked_add(lifetime).is_none_or(|end| end > ca.not_after());
    let identity = ca.issue(&request)?;
    let (key, chain) = (identity.key().to_pem(), identity.chain().to_pem());
    AtomicFile::commit_all([(key_file, &*key), (chain_file, chain.as_bytes())])?;

    if is_cut {
        output::note(format_args!(
            "warning: the lifetime of {} days was cut: the issuer expires at {}",
            args.days,
            format_time(ca.not_after())
        ));
    }
    warn_about_stock_clients(&ca, algorithm);
    output::print(&output::fields(
        &format!("Issued a {usage_name} certificate"),
        &[
            ("names", identity.names().join(", ")),
            ("algorithm", algorithm.to_string()),
            ("valid until", format_time(identity.not_after())),
            ("certificate", chain_path.display().to_string()),
            ("private key", key_path.display().to_string()),
        ],
    ))
}

/// `Path::with_extension` would turn db.example.com into db.example.key.
fn appended(prefix: &Path, extension: &str) -> Result<PathBuf, Failure> {
    if prefix.file_name().is_none() || prefix.to_string_lossy().ends_with(std::path::is_separator) {
        return Err(Failure::usage(format_args!(
            "--out takes the start of a file name, such as {}",
            prefix.join("server").display()
        )));
    }
    let mut path = prefix.as_os_str().to_owned();
    path.push(extension);
    Ok(path.into())
}

/// Whoever forces a file to be replaced does not mean to lose the CA.
fn refuse_the_cas_own_files(ca: &Path, out: &Path) -> Result<(), Failure> {
    let Ok(target) = out.canonicalize() else { return Ok(()) };
    let is = |path: &Path, name| ca.join(name).canonicalize().is_ok_and(|own| own == path);
    let own = ["format", "root.pem", "root.key", "issuer.pem", "issuer.key"];
    if own.into_iter().any(|name| is(&target, name))
        || target.parent().is_some_and(|folder| is(folder, "issued"))
    {
        return Err(Failure::usage(format_args!("{} is the CA's own file", out.display())));
    }
    Ok(())
}

/// A KEM leaf needs this program at the other end anyway; a signing one is often for browsers.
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
