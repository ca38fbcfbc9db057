//! `ca revoke`, `ca crl` and `ca list`: what the CA has issued and revoked.

use std::{
    fs::File,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use kemtls_ca::{Ca, Issued};
use kemtls_pki::{Chain, ErrorKind, LoadOptions, Revocation};
use kemtls_util::time::format_time;
use serde_json::{Value, json};

use crate::{failure::Failure, inspect, output};

#[derive(clap::Args)]
pub(crate) struct Revoke {
    /// The CA's folder
    dir: PathBuf,
    /// The certificate's file, or its serial as `ca list` shows it
    cert: PathBuf,
    /// Why, as the CRL will say; key-compromise revokes every unexpired certificate for the key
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
    let revoked = match args.reason {
        Reason::KeyCompromise => ca.revoke_key(leaf, SystemTime::now()),
        reason => ca
            .revoke(leaf, reason.into(), SystemTime::now())
            .and_then(|(_, is_new)| Ok(vec![(ca.record(leaf)?, is_new)])),
    };
    let revoked = revoked.map_err(|error| match error.kind() {
        ErrorKind::NotIssuedHere { .. } => {
            Failure::new(format_args!("{}: {error}", args.cert.display()))
        }
        _ => error.into(),
    })?;
    let mut text = String::new();
    for (number, (issued, is_new)) in revoked.iter().enumerate() {
        let heading = match (number, is_new) {
            (0, true) => "Revoked a certificate",
            (0, false) => "The certificate was revoked already",
            (_, true) => "Revoked another certificate for that key",
            (_, false) => "Another certificate for that key was revoked already",
        };
        let revocation = issued.revocation.as_ref();
        text += &output::fields(
            heading,
            &[
                ("names", issued.summary.names.join(", ")),
                ("serial", issued.summary.serial.clone()),
                ("revoked at", revocation.map(|it| format_time(it.time)).unwrap_or_default()),
                ("reason", revocation.map(|it| it.reason.to_string()).unwrap_or_default()),
            ],
        );
    }
    let dir = output::word(&args.dir);
    output::print(&format!("{text}To tell peers, run: kemtls ca crl {dir} --out FILE\n"))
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
    let file = super::create(&args.dir, &args.out, args.force)?;
    // Runs take turns where the system can lock a folder, or an older list could be written last.
    let _turn = File::open(&args.dir).and_then(|folder| folder.lock().map(|()| folder));
    // The new list must follow the one that it replaces, but the old file may hold anything.
    let read = || kemtls_pki::Crl::load_with(&args.out, load.max_file_size(u64::MAX)).ok();
    let earlier = args.out.is_file().then(read).flatten().unwrap_or_default();
    let lifetime = Duration::from_secs(u64::from(args.days) * 24 * 60 * 60);
    let crl = ca.crl_after(&earlier, &[], lifetime)?;
    file.commit(crl.to_pem().as_bytes())?;
    output::print_beside(
        &args.out,
        &output::fields(
            &format!("Wrote a CRL to {}", args.out.display()),
            &[
                ("issuer", crl.issuer()),
                ("revoked", crl.len().to_string()),
                ("renew before", crl.next_update().map(format_time).unwrap_or_default()),
            ],
        ),
    )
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
