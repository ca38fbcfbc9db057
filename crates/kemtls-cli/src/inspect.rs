//! `kemtls inspect`: says what a file holds, for people or as JSON. It validates nothing.

use std::{path::PathBuf, time::SystemTime};

use kemtls_ca::{Csr, Summary};
use kemtls_pki::{CertificateSummary, Crl, LoadOptions, PublicKey};
use kemtls_traits::KeyAlgorithm;
use kemtls_util::text::hex;
use kemtls_util::time::format_time;
use serde_json::{Value, json};

use crate::{csr, failure::Failure, output};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A private key, a public key, a certificate, a chain, a request or a CRL
    file: PathBuf,
    /// Print a JSON list, with an object for each thing in the file
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args, load: LoadOptions<'_>) -> Result<(), Failure> {
    let summaries = Summary::load_with(&args.file, load)?;
    let (texts, objects): (Vec<_>, Vec<_>) = summaries
        .iter()
        .filter_map(|summary| match summary {
            Summary::PrivateKey(public) => Some(key("Private key", "private_key", public)),
            Summary::PublicKey(public) => Some(key("Public key", "public_key", public)),
            Summary::Certificate(summary) => {
                Some((certificate_text(summary), certificate_json(summary)))
            }
            Summary::Crl(list) => Some(crl(list, args.json)),
            Summary::Request(csr) => Some(request(csr)),
            _ => None,
        })
        .unzip();
    if args.json { output::print_json(&objects.into()) } else { output::print(&texts.join("\n")) }
}

fn key(heading: &str, kind: &str, key: &PublicKey) -> (String, Value) {
    let (algorithm, fingerprint) = (key.algorithm(), hex(key.fingerprint()));
    let role = match algorithm {
        KeyAlgorithm::Kem(_) => "KEM",
        KeyAlgorithm::Signature(_) => "signing",
    };
    let fields = [
        ("key", format!("{algorithm} ({role})")),
        ("key SHA-256", fingerprint.clone()),
        ("post-quantum", output::yes_or_no(algorithm.info().is_post_quantum())),
    ];
    let object = json!({
        "type": kind,
        "key_algorithm": algorithm.info().name,
        "key_fingerprint": fingerprint,
        "post_quantum": algorithm.info().is_post_quantum(),
    });
    (output::fields(heading, &fields), object)
}

fn certificate_text(summary: &CertificateSummary) -> String {
    let heading = match (summary.is_ca, summary.path_length) {
        (false, _) => "Certificate".into(),
        (true, None) => "CA certificate".into(),
        (true, Some(length)) => format!("CA certificate (path length {length})"),
    };
    let state = match SystemTime::now() {
        now if now > summary.not_after => " (expired)",
        now if now < summary.not_before => " (not yet valid)",
        _ => "",
    };
    let [from, to] = [summary.not_before, summary.not_after].map(format_time);
    let fields = [
        ("subject", summary.subject.clone()),
        ("names", summary.names.join(", ")),
        ("issuer", summary.issuer.clone()),
        ("valid", format!("{from} to {to}{state}")),
        ("key", summary.key_algorithm.clone()),
        ("key SHA-256", hex(summary.key_fingerprint)),
        ("signature", summary.signature_algorithm.clone()),
        ("post-quantum", output::yes_or_no(summary.is_post_quantum)),
        ("usage", summary.extended_key_usage.join(", ")),
        ("key usage", summary.key_usage.join(", ")),
        ("permits", summary.name_constraints.join(", ")),
        ("serial", summary.serial.clone()),
    ];
    output::fields(&heading, &fields)
}

pub(crate) fn certificate_json(summary: &CertificateSummary) -> Value {
    json!({
        "type": "certificate",
        "subject": summary.subject,
        "names": summary.names,
        "issuer": summary.issuer,
        "not_before": format_time(summary.not_before),
        "not_after": format_time(summary.not_after),
        "key_algorithm": summary.key_algorithm,
        "key_fingerprint": hex(summary.key_fingerprint),
        "signature_algorithm": summary.signature_algorithm,
        "post_quantum": summary.is_post_quantum,
        "ca": summary.is_ca,
        "path_length": summary.path_length,
        "name_constraints": summary.name_constraints,
        "extended_key_usage": summary.extended_key_usage,
        "key_usage": summary.key_usage,
        "serial": summary.serial,
    })
}

/// A list may be long, so its entries go only into the form that will be printed.
fn crl(crl: &Crl, as_json: bool) -> (String, Value) {
    let is_stale = crl.next_update().is_some_and(|end| SystemTime::now() > end);
    let (made, end) = (format_time(crl.this_update()), crl.next_update().map(format_time));
    let state = if is_stale { " (expired)" } else { "" };
    let warning = if crl.is_future(SystemTime::now()) { " (in the future)" } else { "" };
    let mut fields = vec![
        ("issuer", crl.issuer()),
        ("made", made.clone() + warning),
        ("next update", end.clone().unwrap_or_default() + state),
        ("number", crl.number().unwrap_or_default().into()),
        ("revoked", crl.len().to_string()),
    ];
    let mut entries = Vec::new();
    for one in crl.revocations() {
        let (time, reason) = (format_time(one.time), one.reason.to_string());
        if as_json {
            entries.push(json!({ "serial": one.serial, "revoked_at": time, "reason": reason }));
        } else {
            fields.push(("", format!("{} at {time} ({reason})", one.serial)));
        }
    }
    let object = json!({
        "type": "crl",
        "issuer": crl.issuer(),
        "this_update": made,
        "next_update": end,
        "number": crl.number(),
        "revoked": entries,
    });
    (output::fields("Revocation list", &fields), object)
}

fn request(request: &Csr) -> (String, Value) {
    let key = request.public_key();
    let object = json!({
        "type": "request",
        "subject": request.subject(),
        "names": request.names(),
        "key_algorithm": key.algorithm().info().name,
        "key_fingerprint": hex(key.fingerprint()),
        "post_quantum": key.algorithm().info().is_post_quantum(),
        "possession": request.possession().to_string(),
        "parties": request.parties(),
    });
    (csr::summary("Certificate request (`csr verify` checks it)", request, &[]), object)
}
