//! `kemtls verify`: validates a chain as a peer would, without a connection.

use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

use kemtls_pki::{Chain, LoadOptions, Purpose, ServerName, TrustStore};
use kemtls_util::time::format_time;

use crate::{failure::Failure, options::crl::CrlCache, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The certificate, with its issuers
    cert: PathBuf,
    /// The trusted roots, in a file or a folder
    #[arg(long, value_name = "FILE")]
    ca: PathBuf,
    /// Require a server's certificate for this name; without it, a client's passes too
    #[arg(long)]
    name: Option<String>,
    /// Revocation lists, among which the leaf's issuer must have one; may be repeated
    #[arg(long, value_name = "FILE|URL")]
    crl: Vec<PathBuf>,
    #[command(flatten)]
    crl_cache: CrlCache,
    /// The most certificates that the chain may have
    #[arg(long, value_name = "N", default_value_t = LoadOptions::DEFAULT_MAX_CHAIN)]
    max_chain: usize,
}

pub(crate) fn run(args: Args, load: LoadOptions<'_>) -> Result<(), Failure> {
    let name = args.name.as_deref().map(ServerName::parse).transpose()?;
    let load = load.max_chain(args.max_chain);
    let chain = Chain::load_with(&args.cert, load)?;
    let roots = TrustStore::load_with(&args.ca, load)?;
    // A list from a URL is checked before it is kept, and this chain may show who signed it.
    roots.learn_issuers(&[&chain])?;
    let roots = args.crl_cache.revoking(roots, &args.crl, load)?;

    let certificates: Vec<_> = chain.certificates().collect();
    let purpose = name.as_ref().map_or(Purpose::Any, Purpose::Server);
    let file = args.cert.display();
    let verified = roots
        .verify(&certificates, purpose, SystemTime::now())
        .and_then(|verified| verified.check_key().map(|()| verified))
        .map_err(|error| Failure::new(format_args!("{file}: {error}")))?;
    let heading = match &name {
        Some(name) => format!("{file}: OK for the server {name}"),
        None => format!("{file}: OK (no name was checked)"),
    };
    let revocation = match (args.crl.is_empty(), verified.ids().is_empty()) {
        (true, _) => "not checked (--crl does that)",
        (false, true) => "not checked: the certificate is itself trusted",
        (false, false) => "on no CRL given",
    };
    output::print(&output::fields(
        &heading,
        &[
            ("subject", verified.subject()),
            ("names", verified.names().join(", ")),
            ("key", verified.public_key().algorithm().to_string()),
            ("post-quantum", output::yes_or_no(verified.is_post_quantum())),
            ("valid until", format_time(verified.not_after())),
            ("revocation", revocation.into()),
        ],
    ))
}

pub(crate) fn trust_store(
    roots: &Path,
    crls: &[PathBuf],
    load: LoadOptions<'_>,
) -> Result<TrustStore, Failure> {
    CrlCache::default().revoking(TrustStore::load_with(roots, load)?, crls, load)
}
