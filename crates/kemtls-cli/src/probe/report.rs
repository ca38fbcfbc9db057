//! What a probe found at one address, for people and as JSON.

use kemtls::{Authentication, Negotiated, ProtocolError, Requirement, pki::CertificateSummary};
use kemtls_traits::KeyAlgorithm;
use kemtls_util::{text::printable, time::format_time};
use serde_json::{Value, json};

use super::{
    hello::Hello,
    outcome::{Miss, Outcome, is_unanswered},
    survey::{Error, Findings, Probe},
};
use crate::output;

const UNSURE: &str = "a handshake got no answer, so the server may have further keys";

pub(super) struct Report {
    probe: Probe,
    found: Result<Findings, Error>,
    /// All the requirements, if there was no TLS 1.3 handshake.
    unmet: Vec<Requirement>,
}

impl Report {
    /// Runs the probe.
    pub(super) fn new(probe: Probe, required: &[Requirement]) -> Self {
        let found = probe.run();
        let unmet = found.as_ref().map_or_else(|_| required.into(), |it| it.unmet(required));
        Self { probe, found, unmet }
    }

    /// Why this server makes the command fail, if it does.
    pub(super) fn problem(&self) -> Option<String> {
        let problem = match &self.found {
            Err(error) => error.to_string(),
            Ok(_) if self.unmet.is_empty() => return None,
            Ok(_) => format!("it falls short of {} (set by --require)", self.unmet().join(", ")),
        };
        Some(printable(&format!("{}: {problem}", self.probe.address)))
    }

    /// Whether there is more to say than the [`problem`](Self::problem).
    pub(super) fn has_findings(&self) -> bool {
        self.certificates().is_some()
    }

    pub(super) fn text(&self) -> String {
        let mut rows = match &self.found {
            Ok(findings) => support_rows(findings),
            Err(error) => vec![("Error", printable(&error.to_string()))],
        };
        let mut heading = self.probe.address.to_string();
        if let Some((leaves, requests_certificate)) = self.certificates() {
            heading += " (its certificates were not validated)";
            rows.extend(leaves.iter().map(|leaf| {
                let (key, until) = (&leaf.key_algorithm, format_time(leaf.not_after));
                ("Certificate", printable(&format!("{key}, until {until}, from {}", leaf.issuer)))
            }));
            let clients = if requests_certificate { "asked" } else { "not asked" };
            rows.push(("Clients", format!("{clients} for a certificate")));
            rows.push(("Not met", self.unmet().join(", ")));
        }
        output::fields(&heading, &rows) + &self.found.as_ref().map(hellos_text).unwrap_or_default()
    }

    pub(super) fn json(&self) -> Value {
        let (leaves, requests_certificate) = self.certificates().unzip();
        let leaves = leaves.unwrap_or_default();
        let first_to_expire = leaves.iter().min_by_key(|leaf| leaf.not_after);
        let certificates = leaves.iter().map(|leaf| {
            json!({
                "key_algorithm": leaf.key_algorithm,
                "subject": leaf.subject,
                "issuer": leaf.issuer,
                "names": leaf.names,
                "not_after": format_time(leaf.not_after),
            })
        });
        let mut line = json!({
            "address": self.probe.address.to_string(),
            "name": self.probe.name.as_str(),
            "status": self.status(),
            "error": self.found.as_ref().err().map(ToString::to_string),
            "unmet": self.unmet(),
            "validated": false,
            "not_after": first_to_expire.map(|leaf| format_time(leaf.not_after)),
            "issuer": first_to_expire.map(|leaf| &leaf.issuer),
            "certificates": certificates.collect::<Vec<_>>(),
            "client_certificate_requested": requests_certificate,
        });
        if let (Value::Object(line), Ok(Value::Object(support))) =
            (&mut line, self.found.as_ref().map(support_json))
        {
            line.extend(support);
        }
        line
    }

    fn status(&self) -> &'static str {
        match &self.found {
            Ok(_) => "ok",
            Err(Error::Unreachable(_)) => "unreachable",
            Err(Error::OnlyTls12(..)) => "tls12",
            Err(Error::NoHandshake(Miss::Refused(
                kemtls::Error::NotTls(_) | kemtls::Error::Protocol(ProtocolError::NotTls),
            ))) => "not_tls",
            Err(Error::NoHandshake(_)) => "handshake_failed",
        }
    }

    /// The server's certificates and whether it asks for the client's, if it got that far.
    fn certificates(&self) -> Option<(&[CertificateSummary], bool)> {
        match &self.found {
            Ok(findings) => Some((&findings.leaves, findings.requests_certificate)),
            Err(Error::OnlyTls12(_, flight)) => {
                Some((flight.leaf.as_slice(), flight.requests_certificate))
            }
            Err(_) => None,
        }
    }

    fn unmet(&self) -> Vec<String> {
        self.unmet.iter().map(ToString::to_string).collect()
    }
}

fn support_rows(findings: &Findings) -> Vec<(&'static str, String)> {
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
    vec![
        ("By default", default),
        ("Groups", groups(Outcome::is_ok)),
        ("Unanswered", groups(is_unanswered)),
        ("Cipher suites", suite_names(findings).join(", ")),
        ("Signatures", keys(false)),
        ("KEMTLS", keys(true)),
        ("PDK", pdk),
        ("Warning", if findings.authentication_is_complete { "" } else { UNSURE }.into()),
    ]
}

fn hellos_text(findings: &Findings) -> String {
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
    output::fields("ClientHellos", &hellos)
}

fn support_json(findings: &Findings) -> Value {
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
