//! `ca revoke`, `ca crl` and `ca list`: what the CA has issued and revoked.

use std::{
    fs::File,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use kemtls_ca::{Ca, Issued, Issuer};
use kemtls_pki::{CertificateSummary, Chain, ErrorKind, LoadOptions, Revocation};
use kemtls_util::time::{DAY, format_time};
use serde_json::{Value, json};

use super::{authority::RootKey, issue::lifetime, open};
use crate::{failure::Failure, inspect, output};

#[derive(clap::Args)]
pub(crate) struct Revoke {
    /// The CA's folder
    dir: PathBuf,
    /// The certificate's file, or its serial as `ca list` shows it; it may be an issuer's
    cert: PathBuf,
    /// Why, as the CRL will say; key-compromise revokes every unexpired certificate for the key
    #[arg(long, value_enum, ignore_case = true, default_value_t = Reason::Unspecified)]
    reason: Reason,
    #[command(flatten)]
    root_key: RootKey,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Reason {
    Unspecified,
    #[value(alias = "keyCompromise")]
    KeyCompromise,
    /// For an issuer, where key-compromise means the same
    #[value(alias = "cACompromise", hide = true)]
    CaCompromise,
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
            Reason::CaCompromise => Self::CaCompromise,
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
    /// Where to write the lists of all the issuers, as PEM
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// How long peers accept it; after that they refuse all of this CA's certificates
    #[arg(long, value_name = "N", default_value_t = 30)]
    days: u32,
    /// The same as a time, such as 12h
    #[arg(long, value_name = "TIME", conflicts_with = "days", value_parser = lifetime)]
    lifetime: Option<Duration>,
    /// Replace FILE if it exists
    #[arg(long)]
    force: bool,
}

#[derive(clap::Args)]
pub(crate) struct List {
    /// The CA's folder
    dir: PathBuf,
    /// List the CA's issuers, in place of the certificates that they signed
    #[arg(long)]
    issuers: bool,
    /// Print a JSON list, with an object for each certificate
    #[arg(long)]
    json: bool,
}

pub(super) fn revoke(args: Revoke, load: LoadOptions<'_>) -> Result<(), Failure> {
    let ca = Ca::open_with(&args.dir, load)?;
    let chain = file_or_serial(&ca, &args.cert, load)?;
    let leaf = chain.certificates().next().unwrap_or_default();
    if let Some(issuer) = ca.issuers()?.iter().find(|issuer| issuer.chain.leaf() == leaf) {
        return revoke_issuer(&args, &ca, issuer, load);
    }
    if leaf == ca.root().leaf() {
        return Err(Failure::new(
            "a root cannot be revoked; take it out of the peers' trust files",
        ));
    }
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

fn revoke_issuer(
    args: &Revoke,
    ca: &Ca,
    issuer: &Issuer,
    load: LoadOptions<'_>,
) -> Result<(), Failure> {
    let (revocation, is_new) =
        args.root_key.sign(&args.dir, load, "ask that CA to revoke the issuer", |key| {
            ca.revoke_issuer(issuer.chain.leaf(), args.reason.into(), key)
        })?;
    let heading = match is_new {
        true => "Revoked an issuer, and with it every certificate that it signed",
        false => "The issuer was revoked already",
    };
    let dir = output::word(&args.dir);
    let fields = [
        ("subject", issuer.summary.subject.clone()),
        ("serial", revocation.serial),
        ("revoked at", format_time(revocation.time)),
        ("reason", revocation.reason.to_string()),
    ];
    let rotate = match issuer.is_current {
        true => format!("To issue again, run: kemtls ca rotate {dir}\n"),
        false => String::new(),
    };
    let text = output::fields(heading, &fields);
    output::print(&format!("{text}{rotate}To tell peers, run: kemtls ca crl {dir} --out FILE\n"))
}

fn file_or_serial(ca: &Ca, cert: &Path, load: LoadOptions<'_>) -> Result<Chain, Failure> {
    let text = cert.to_string_lossy();
    let is_serial = text.len() >= 16 && text.chars().all(|c| c.is_ascii_hexdigit() || c == ':');
    if !is_serial || cert.exists() {
        return Ok(Chain::load_with(cert, load)?);
    }
    let serial = text.replace(':', "").to_lowercase();
    if let Some(issuer) = ca.issuers()?.into_iter().find(|issuer| issuer.summary.serial == serial) {
        return Ok(issuer.chain);
    }
    let unknown = || Failure::new(format_args!("{text} is no file, and no serial of this CA"));
    Ok(ca.find(&text)?.ok_or_else(unknown)?.chain)
}

pub(super) fn crl(args: Crl, load: LoadOptions<'_>) -> Result<(), Failure> {
    let ca = open(&args.dir, load)?;
    let file = super::create(&args.dir, &args.out, args.force)?;
    // Runs take turns where the system can lock a folder, or an older list could be written last.
    let _turn = File::open(&args.dir).and_then(|folder| folder.lock().map(|()| folder));
    // The new list must follow the one that it replaces, but the old file may hold anything.
    let read = || kemtls_pki::Crl::load_with(&args.out, load.max_file_size(u64::MAX)).ok();
    let earlier = args.out.is_file().then(read).flatten().unwrap_or_default();
    let lifetime = args.lifetime.unwrap_or(Duration::from_secs(u64::from(args.days) * DAY));
    ca.follow(load)?;
    let lists = ca.crls(&earlier, &[], lifetime, load)?;
    file.commit(lists.iter().map(kemtls_pki::Crl::to_pem).collect::<String>().as_bytes())?;
    let mut fields = Vec::new();
    for list in &lists {
        fields.extend([("issuer", list.issuer()), ("revoked", list.len().to_string())]);
    }
    let first_stale = lists.iter().filter_map(kemtls_pki::Crl::next_update).min();
    fields.push(("renew before", first_stale.map(format_time).unwrap_or_default()));
    let what = if lists.len() == 1 { "a CRL".into() } else { format!("{} CRLs", lists.len()) };
    let heading = format!("Wrote {what} to {}", args.out.display());
    output::print_beside(&args.out, &output::fields(&heading, &fields))
}

pub(super) fn list(args: List, load: LoadOptions<'_>) -> Result<(), Failure> {
    let ca = open(&args.dir, load)?;
    if args.issuers {
        return list_issuers(&ca.issuers()?, args.json);
    }
    let all = ca.list()?;
    if args.json {
        let object = |Issued { summary, revocation, .. }: &Issued| {
            as_json(summary, revocation.as_ref(), status(summary, revocation))
        };
        return output::print_json(&all.iter().map(object).collect());
    }
    let row = |issued: &Issued| {
        let summary = &issued.summary;
        [
            summary.serial.clone(),
            status(summary, &issued.revocation).into(),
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

fn list_issuers(all: &[Issuer], is_json: bool) -> Result<(), Failure> {
    let status = |issuer: &Issuer| match status(&issuer.summary, &issuer.revocation) {
        "valid" if issuer.is_current => "current",
        "valid" => "former",
        other => other,
    };
    let file = |issuer: &Issuer| {
        issuer.file.iter().map(|file| file.display().to_string()).collect::<String>()
    };
    if is_json {
        let object = |issuer: &Issuer| {
            let mut object = as_json(&issuer.summary, issuer.revocation.as_ref(), status(issuer));
            object.as_object_mut().map(|fields| fields.insert("file".into(), file(issuer).into()));
            object
        };
        return output::print_json(&all.iter().map(object).collect());
    }
    let row = |issuer: &Issuer| {
        let CertificateSummary { serial, not_after, key_algorithm, .. } = issuer.summary.clone();
        [serial, status(issuer).into(), format_time(not_after), key_algorithm, file(issuer)]
    };
    let heading = ["serial", "status", "valid until", "key", "file"].map(String::from);
    let rows: Vec<_> = [heading].into_iter().chain(all.iter().map(row)).collect();
    output::print(&output::table(&rows))
}

fn as_json(summary: &CertificateSummary, revocation: Option<&Revocation>, status: &str) -> Value {
    let mut object = inspect::certificate_json(summary);
    let more = [
        ("status", json!(status)),
        ("revoked_at", json!(revocation.map(|Revocation { time, .. }| format_time(*time)))),
        ("reason", json!(revocation.map(|Revocation { reason, .. }| reason.to_string()))),
    ];
    if let Some(fields) = object.as_object_mut() {
        fields.extend(more.map(|(name, value)| (name.into(), value)));
    }
    object
}

fn status(summary: &CertificateSummary, revocation: &Option<Revocation>) -> &'static str {
    match revocation {
        Some(_) => "revoked",
        None if SystemTime::now() > summary.not_after => "expired",
        None => "valid",
    }
}
