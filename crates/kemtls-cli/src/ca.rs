//! `kemtls ca`: the subcommands of a CA in a folder.

mod authority;
pub(crate) mod issue;
pub(crate) mod records;

use std::{path::Path, time::SystemTime};

use kemtls_ca::Ca;
use kemtls_pki::LoadOptions;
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
    Init(authority::Init),
    /// Take the issuer's certificate that another CA has signed
    Import(authority::Import),
    /// Make a new issuer under the same root; peers change nothing
    Rotate(authority::Rotate),
    /// Make a key and its certificate
    Issue(issue::Issue),
    /// Certify the key of a request, once its sender has shown that it holds that key
    Sign(issue::Sign),
    /// Challenge the sender of an unsigned request, who replies with `csr answer`
    Challenge(issue::Challenge),
    /// Revoke a certificate or an issuer; `ca crl` then tells peers
    Revoke(records::Revoke),
    /// Sign the lists of revoked certificates
    Crl(records::Crl),
    /// List the certificates issued
    List(records::List),
}

pub(crate) fn run(
    command: Command,
    load: LoadOptions<'_>,
    passphrases: &Passphrases,
) -> Result<(), Failure> {
    match command {
        Command::Init(args) => authority::init(args, passphrases),
        Command::Import(args) => authority::import(args, load),
        Command::Rotate(args) => authority::rotate(args, load),
        Command::Issue(args) => issue::issue(args, load, passphrases),
        Command::Sign(args) => issue::sign(args, load),
        Command::Challenge(args) => issue::challenge(args, load),
        Command::Revoke(args) => records::revoke(args, load),
        Command::Crl(args) => records::crl(args, load),
        Command::List(args) => records::list(args, load),
    }
}

/// Opens a CA, and warns if its issuer is near its end.
fn open(dir: &Path, load: LoadOptions<'_>) -> Result<Ca, Failure> {
    let ca = Ca::open_with(dir, load)?;
    warn_if_it_ends_soon(&ca, dir);
    Ok(ca)
}

fn warn_if_it_ends_soon(ca: &Ca, dir: &Path) {
    let now = SystemTime::now();
    if !ca.ends_soon(now) {
        return;
    }
    let root = kemtls_pki::CertificateSummary::from_der(ca.root().leaf());
    let (what, remedy) = match root.is_ok_and(|root| root.not_after <= ca.not_after()) {
        true => ("root", "make a new CA, and give peers its root beside this one".into()),
        false => ("issuer", format!("`kemtls ca rotate {}` makes a new one", output::word(dir))),
    };
    let expires = if now > ca.not_after() { "expired" } else { "expires" };
    let end = format_time(ca.not_after());
    output::warn(format_args!(
        "the {what} {expires} at {end}, and no certificate outlives it; {remedy}"
    ));
}

fn create(ca: &Path, out: &Path, force: bool) -> Result<AtomicFile, Failure> {
    refuse_the_cas_own_files(ca, out)?;
    Ok(AtomicFile::create(out, Access::Public, options::overwrite(force))?)
}

/// Even `--force` must not let an output replace one of the CA's keys or records.
fn refuse_the_cas_own_files(ca: &Path, out: &Path) -> Result<(), Failure> {
    let Ok(target) = out.canonicalize() else { return Ok(()) };
    let is = |path: &Path, name: &str| ca.join(name).canonicalize().is_ok_and(|own| own == path);
    let own = [
        "format",
        "root.pem",
        "root.key",
        "issuer.pem",
        "issuer.key",
        "trust.pem",
        "root.crl",
        "next.key",
    ];
    let former = target
        .file_name()
        .and_then(|name| name.to_str())
        .filter(|name| name.starts_with("former-"));
    if own.into_iter().chain(former).any(|name| is(&target, name))
        || target.ancestors().any(|folder| is(folder, "issued") || is(folder, "revoked.index"))
    {
        return Err(Failure::usage(format_args!("{} is the CA's own file", out.display())));
    }
    Ok(())
}
