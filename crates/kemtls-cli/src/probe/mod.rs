//! `kemtls probe`: finds out what a TLS 1.3 server supports, and which ClientHellos reach it.
//!
//! A probe makes about fifty handshakes, one after the other, and sends no data. It does not
//! validate certificates, so it says what answers at an address, and not who.

mod hello;
mod outcome;
mod survey;
#[cfg(test)]
mod tests;

use kemtls::{Address, Authentication, Negotiated, ServerName};
use kemtls_traits::KeyAlgorithm;
use serde_json::{Value, json};

use self::{
    hello::Hello,
    outcome::{Outcome, is_unanswered},
    survey::{Findings, Probe},
};
use crate::{failure::Failure, options::values::Time, output};

const UNSURE: &str = "a handshake got no answer, so the server may have further keys";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The server
    #[arg(value_name = "HOST:PORT")]
    address: Address,
    /// The name to ask for [default: HOST]
    #[arg(long)]
    name: Option<ServerName>,
    /// How long each handshake may take
    #[arg(long, value_name = "TIME", default_value = "3s")]
    handshake_timeout: Time,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> Result<(), Failure> {
    let Args { address, name, handshake_timeout, json } = args;
    let name = name.unwrap_or_else(|| address.host().clone());
    let findings = Probe { address: address.clone(), name, timeout: handshake_timeout.0 }.run();
    let findings = findings.map_err(|error| Failure::new(format_args!("{address}: {error}")))?;
    if json {
        output::print_json(&as_json(&address, &findings))
    } else {
        output::print(&as_text(&address, &findings))
    }
}

fn as_text(address: &Address, findings: &Findings) -> String {
    let keys = |kem| {
        let describe = |key: &Authentication| match key.algorithm.info().is_post_quantum() {
            true if !key.post_quantum => format!("{} (under a classical chain)", key.algorithm),
            _ => key.algorithm.to_string(),
        };
        let keys: Vec<_> = keys(findings, kem).map(describe).collect();
        if keys.is_empty() { "no".into() } else { keys.join(", ") }
    };
    let groups = |wanted| group_names(findings, wanted).join(", ");
    let default = match &findings.default {
        Ok(Negotiated { protocol, group, server_auth, .. }) => {
            format!("{protocol}, {}, {}", group.info.name, server_auth.algorithm)
        }
        Err(miss) => miss.to_string(),
    };
    let pdk = match findings.pdk {
        false if self::keys(findings, true).next().is_some() => {
            "not for a client without a certificate".into()
        }
        pdk => output::yes_or_no(pdk),
    };
    let supported = output::fields(
        &format!("{address} (its certificates were not validated)"),
        &[
            ("By default", default),
            ("Groups", groups(Outcome::is_ok)),
            ("Unanswered", groups(is_unanswered)),
            ("Cipher suites", suite_names(findings).join(", ")),
            ("Signatures", keys(false)),
            ("KEMTLS", keys(true)),
            ("PDK", pdk),
            ("Warning", if findings.authentication_is_complete { "" } else { UNSURE }.into()),
        ],
    );
    let hellos = findings.hellos.iter().map(|(shape, outcome)| {
        let shape = match shape {
            Hello::Padded(bytes) => format!("{bytes} bytes"),
            Hello::SplitSegments => "Two segments".into(),
            Hello::SplitRecords => "Two records".into(),
        };
        (shape, outcome.as_ref().map_or_else(ToString::to_string, |()| "accepted".into()))
    });
    let (shapes, outcomes): (Vec<_>, Vec<_>) = hellos.unzip();
    let hellos: Vec<_> = shapes.iter().map(String::as_str).zip(outcomes).collect();
    supported + &output::fields("ClientHellos", &hellos)
}

fn as_json(address: &Address, findings: &Findings) -> Value {
    let names = |kem| keys(findings, kem).map(|key| key.algorithm.info().name).collect::<Vec<_>>();
    let default = findings.default.as_ref().ok().map(|agreed| {
        json!({
            "protocol": agreed.protocol.to_string(),
            "group": agreed.group.info.name,
            "server_auth": agreed.server_auth.algorithm.info().name,
        })
    });
    let hellos = findings.hellos.iter().map(|(shape, outcome)| {
        let (kind, bytes) = match shape {
            Hello::Padded(bytes) => ("padded", Some(bytes)),
            Hello::SplitSegments => ("split-segments", None),
            Hello::SplitRecords => ("split-records", None),
        };
        let problem = outcome.as_ref().err().map(ToString::to_string);
        json!({ "kind": kind, "bytes": bytes, "accepted": problem.is_none(), "problem": problem })
    });
    let all_pass = |padded| {
        let of_kind = |(shape, _): &&(Hello, _)| matches!(shape, Hello::Padded(_)) == padded;
        findings.hellos.iter().filter(of_kind).all(|(_, outcome)| outcome.is_ok())
    };
    let mut groups = findings.groups.iter().filter(|(_, outcome)| outcome.is_ok());
    json!({
        "address": address.to_string(),
        "validated": false,
        "default": default,
        "groups": group_names(findings, Outcome::is_ok),
        "unanswered_groups": group_names(findings, is_unanswered),
        "cipher_suites": suite_names(findings),
        "signatures": names(false),
        "kems": names(true),
        "kemtls": !names(true).is_empty(),
        "pdk": findings.pdk,
        "keys_complete": findings.authentication_is_complete,
        "pq_key_exchange": groups.any(|(group, _)| group.info.is_post_quantum()),
        "pq_authentication": findings.authentication.iter().any(|key| key.post_quantum),
        "large_hello": all_pass(true),
        "split_hello": all_pass(false),
        "hellos": hellos.collect::<Vec<_>>(),
    })
}

fn keys(findings: &Findings, kem: bool) -> impl Iterator<Item = &Authentication> {
    let keys = findings.authentication.iter();
    keys.filter(move |key| matches!(key.algorithm, KeyAlgorithm::Kem(_)) == kem)
}

fn group_names(findings: &Findings, wanted: fn(&Outcome) -> bool) -> Vec<&'static str> {
    let groups = findings.groups.iter().filter(|(_, outcome)| wanted(outcome));
    groups.map(|(group, _)| group.info.name).collect()
}

fn suite_names(findings: &Findings) -> Vec<&'static str> {
    findings.cipher_suites.iter().map(|suite| suite.name).collect()
}
