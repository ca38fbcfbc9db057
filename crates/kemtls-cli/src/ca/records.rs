//! `ca revoke`, `ca crl` and `ca list`.

use std::{
    fs::File,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use kemtls_pki::{Access, Ca, Chain, ErrorKind, Issued, LoadOptions, Revocation, format_time};
use serde_json::{Value, json};

use crate::{failure::Failure, inspect, output};

#[derive(clap::Args)]
pub(crate) struct Revoke {
    /// The CA's folder
    dir: PathBuf,
    /// The certificate's file, or its serial as `ca list` shows it
    cert: PathBuf,
    /// Why, as the CRL will say
    #[arg(long, value_enum, ignore_case = true, default_value_t = Reason::Unspecified)]
    reason: Reason,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Reason {
    Unspecified,
    #[value(alias = "keyCompromise")]
    KeyCompromise,
    #[value(alias = "affiliationChanged")]
    AffiliationChanged,
    Superseded,
    #[value(alias = "cessationOfOperation")]
    CessationOfOperation,
    #[value(alias = "privilegeWithdrawn")]
    PrivilegeWithdrawn,
}

impl From<Reason> for kemtls_pki::Reason {
    fn from(reason: Reason) -> Self {
        match reason {
            Reason::Unspecified => Self::Unspecified,
            Reason::KeyCompromise => Self::KeyCompromise,
            Reason::AffiliationChanged => Self::AffiliationChanged,
            Reason::Superseded => Self::Superseded,
            Reason::CessationOfOperation => Self::CessationOfOperation,
            Reason::PrivilegeWithdrawn => Self::PrivilegeWithdrawn,
        }
    }
}

#[derive(clap::Args)]
pub(crate) struct Crl {
    /// The CA's folder
    dir: PathBuf,
    /// Where to write it, as PEM
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// How long peers accept it; after that they refuse all of this CA's certificates
    #[arg(long, value_name = "N", default_value_t = 30)]
    days: u32,
    /// Replace FILE if it exists
    #[arg(long)]
    force: bool,
}

#[derive(clap::Args)]
pub(crate) struct List {
    /// The CA's folder
    dir: PathBuf,
    /// Print a JSON list, with an object for each certificate
    #[arg(long)]
    json: bool,
}

pub(super) fn revoke(args: Revoke, load: LoadOptions<'_>) -> Result<(), Failure> {
    let ca = Ca::open_with(&args.dir, load)?;
    let chain = file_or_serial(&ca, &args.cert, load)?;
    let leaf = chain.certificates().next().unwrap_or_default();
    let issued = ca.record(leaf).map_err(|error| match error.kind() {
        ErrorKind::NotIssuedHere { .. } => {
            Failure::new(format_args!("{}: {error}", args.cert.display()))
        }
        _ => error.into(),
    })?;
    let (revocation, is_new) = ca.revoke(leaf, args.reason.into(), SystemTime::now())?;
    output::print(&output::fields(
        if is_new { "Revoked a certificate" } else { "The certificate was revoked already" },
        &[
            ("names", issued.summary.names.join(", ")),
            ("serial", revocation.serial),
            ("revoked at", format_time(revocation.time)),
            ("reason", revocation.reason.to_string()),
            ("tell peers", format!("kemtls ca crl {} --out FILE", args.dir.display())),
        ],
    ))
}

fn file_or_serial(ca: &Ca, cert: &Path, load: LoadOptions<'_>) -> Result<Chain, Failure> {
    let text = cert.to_string_lossy();
    let is_serial = text.len() >= 16 && text.chars().all(|c| c.is_ascii_hexdigit() || c == ':');
    if !is_serial || cert.exists() {
        return Ok(Chain::load_with(cert, load)?);
    }
    let unknown = || Failure::new(format_args!("{text} is no file, and no serial of this CA"));
    Ok(ca.find(&text)?.ok_or_else(unknown)?.chain)
}

pub(super) fn crl(args: Crl, load: LoadOptions<'_>) -> Result<(), Failure> {
    let ca = Ca::open_with(&args.dir, load)?;
    let file = super::create(&args.dir, &args.out, Access::Public, args.force)?;
    // Runs take turns where the system can lock a folder, or an older list could be written last.
    let _turn = File::open(&args.dir).and_then(|folder| folder.lock().map(|()| folder));
    let crl = ca.crl(&[], Duration::from_secs(u64::from(args.days) * 24 * 60 * 60))?;
    file.commit(crl.to_pem().as_bytes())?;
    output::print(&output::fields(
        &format!("Wrote a CRL to {}", args.out.display()),
        &[
            ("issuer", crl.issuer()),
            ("revoked", crl.len().to_string()),
            ("renew before", crl.next_update().map(format_time).unwrap_or_default()),
        ],
    ))
}

pub(super) fn list(args: List, load: LoadOptions<'_>) -> Result<(), Failure> {
    let all = Ca::open_with(&args.dir, load)?.list()?;
    if args.json {
        return output::print_json(&all.iter().map(as_json).collect());
    }
    let row = |issued: &Issued| {
        let summary = &issued.summary;
        [
            summary.serial.clone(),
            status(issued).into(),
            format_time(summary.not_after),
            summary.key_algorithm.clone(),
            summary.extended_key_usage.join(", "),
            summary.names.join(", "),
        ]
    };
    let heading = ["serial", "status", "valid until", "key", "usage", "names"].map(String::from);
    let rows: Vec<_> = [heading].into_iter().chain(all.iter().map(row)).collect();
    output::print(&output::table(&rows))
}

fn as_json(issued: &Issued) -> Value {
    let mut object = inspect::certificate_json(&issued.summary);
    let revocation = issued.revocation.as_ref();
    let more = [
        ("status", json!(status(issued))),
        ("revoked_at", json!(revocation.map(|Revocation { time, .. }| format_time(*time)))),
        ("reason", json!(revocation.map(|Revocation { reason, .. }| reason.to_string()))),
    ];
    if let Some(fields) = object.as_object_mut() {
        fields.extend(more.map(|(name, value)| (name.into(), value)));
    }
    object
}

fn status(issued: &Issued) -> &'static str {
    match issued.revocation {
        Some(_) => "revoked",
        None if SystemTime::now() > issued.summary.not_after => "expired",
        None => "valid",
    }
}
