//! The traces of RFC 8448. The engine's schedule is run from a trace's private key and messages
//! alone, and each step of the trace is then held against it.

use alloc::{collections::BTreeMap, vec::Vec};
use core::fmt;

use kemtls_crypto::ALGORITHMS;
use kemtls_traits::{CipherSuite, Digest};
use serde_json::Value;

use super::{bytes, load, pass_over, rfc8448_records, same};
use crate::{
    message::kind,
    schedule::{EarlyStage, Expander, finished_key},
    transcript::{Transcript, retry_prefix},
};

#[test]
#[ignore = "needs the published vectors: cargo xtask vectors"]
fn a_simple_handshake_matches() {
    check("3", None);
}

#[test]
#[ignore = "needs the published vectors: cargo xtask vectors"]
fn a_resumed_handshake_matches_under_the_psk_of_the_simple_one() {
    check("4", Some(Schedule::run(&steps("3"), None).values["resumption"].clone()));
}

#[test]
#[ignore = "needs the published vectors: cargo xtask vectors"]
fn a_handshake_with_a_retry_matches() {
    check("5", None);
}

#[test]
#[ignore = "needs the published vectors: cargo xtask vectors"]
fn a_handshake_with_a_client_certificate_matches() {
    check("6", None);
}

#[test]
#[ignore = "needs the published vectors: cargo xtask vectors"]
fn a_handshake_in_compatibility_mode_matches() {
    check("7", None);
}

fn check(section: &'static str, psk: Option<Digest>) {
    let steps = steps(section);
    let schedule = Schedule::run(&steps, psk.as_deref());
    steps.iter().for_each(|step| schedule.check(step));
    rfc8448_records::check(&steps, &schedule.values);
}

pub(super) fn suite() -> &'static CipherSuite {
    ALGORITHMS.cipher_suites.iter().find(|suite| suite.code == 0x1301).unwrap()
}

pub(super) struct Step {
    section: &'static str,
    json: Value,
}

/// Leaves out the steps that only say "same as" the other side's.
fn steps(section: &'static str) -> Vec<Step> {
    let file = load("rfc8448/rfc8448.json");
    let steps = file[section]["steps"].as_array().unwrap().iter();
    let steps = steps.filter(|step| !step["values"].as_array().unwrap().is_empty());
    steps.map(|step| Step { section, json: step.clone() }).collect()
}

impl Step {
    pub(super) fn side(&self) -> &str {
        self.json["side"].as_str().unwrap()
    }

    pub(super) fn action(&self) -> &str {
        self.json["action"].as_str().unwrap()
    }

    pub(super) fn value(&self, name: &str) -> Vec<u8> {
        let mut values = self.json["values"].as_array().unwrap().iter();
        bytes(&values.find(|value| value["name"] == name).unwrap()["hex"])
    }

    /// What the action has in quotes, without "tls13 ".
    fn label(&self) -> &str {
        self.action().split('"').nth(1).unwrap_or_default().trim_start_matches("tls13 ")
    }

    pub(super) fn expect(&self, name: &str, ours: &[u8]) {
        same(format_args!("{self}: {name}"), ours, &self.value(name));
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "section {}, {}, {}", self.section, self.side(), self.action())
    }
}

/// The handshake messages of a record's payload.
pub(super) fn split_messages(mut payload: &[u8]) -> Vec<Vec<u8>> {
    let mut messages = Vec::new();
    while let [_, high, middle, low, ..] = *payload {
        let len = 4 + u32::from_be_bytes([0, high, middle, low]) as usize;
        messages.push(payload.split_off(..len).unwrap().to_vec());
    }
    messages
}

struct Schedule {
    values: BTreeMap<&'static str, Digest>,
}

impl Schedule {
    fn run(steps: &[Step], psk: Option<&[u8]>) -> Self {
        let hash = suite().hash;
        let records = steps.iter().filter(|step| step.action() == "send handshake record");
        let mut messages: Vec<_> =
            records.flat_map(|step| split_messages(&step.value("payload"))).collect();
        let mut prefix = Vec::new();
        if messages[2][0] == kind::CLIENT_HELLO {
            prefix = retry_prefix(hash, &messages.remove(0), &messages.remove(0));
        }
        let hash_of_first = |count: usize| {
            let mut transcript = Transcript::new(hash, &[&prefix]);
            messages[..count].iter().for_each(|message| transcript.add(message));
            transcript.hash()
        };
        let is_finished = |message: &Vec<u8>| message[0] == kind::FINISHED;
        let server_finished = messages.iter().position(is_finished).unwrap();
        let client_finished = messages.iter().rposition(is_finished).unwrap();

        let (mut values, empty) = (BTreeMap::new(), hash.hash(&[]));
        let early = EarlyStage::new(hash, psk);
        values.insert("early", *early.early_handshake_secret(&empty).value);
        if psk.is_some() {
            let truncated = &messages[0][..messages[0].len() - 3 - hash.output_len()];
            values.insert("binder", early.binder(&hash.hash(&[truncated])));
        }

        let handshake = early.into_handshake(&key_share_secret(steps));
        values.insert("handshake", *handshake.traffic_secrets(&empty).client.value);
        let secrets = handshake.traffic_secrets(&hash_of_first(2));
        for (side, label, secret, at) in [
            ("client", "c hs traffic", secrets.client.value, client_finished),
            ("server", "s hs traffic", secrets.server.value, server_finished),
        ] {
            let (key, transcript) = (finished_key(hash, &secret), hash_of_first(at));
            key.verify(&transcript, &messages[at][4..]).unwrap();
            values.extend([(side, key.verify_data(&transcript)), (label, *secret)]);
        }

        let (main, transcript) = (handshake.into_main(None), hash_of_first(server_finished + 1));
        values.insert("master", *main.exporter_secret(&empty).value);
        values.insert("c ap traffic", *main.client_traffic_secret(&transcript).value);
        values.insert("s ap traffic", *main.server_traffic_secret(&transcript).value);
        values.insert("exp master", *main.exporter_secret(&transcript).value);
        let resumption = main.into_resumption(&hash_of_first(client_finished + 1));
        values.insert("resumption", resumption.psk(TICKET_NONCE));
        Self { values }
    }

    fn check(&self, step: &Step) {
        let hash = suite().hash;
        let under = |name| Expander::new(hash, &step.value(name));
        // The engine never gives out a stage's secret, so one thing that it derived from that
        // secret is compared with the same derivation from the trace's.
        let probe = |ours, name, label: &str, context: &[u8]| {
            same(step, &self.values[ours], &under(name).derive(label, context));
        };
        let empty = hash.hash(&[]);
        match (step.action().split(' ').next().unwrap(), step.label()) {
            ("create" | "construct" | "send", _) => {}
            ("extract", "early") => probe("early", "secret", "c e hs traffic", &empty),
            ("extract", "handshake") => probe("handshake", "secret", "c hs traffic", &empty),
            ("extract", "master") => probe("master", "secret", "exp master", &empty),
            ("derive", "res master") => probe("resumption", "expanded", "resumption", TICKET_NONCE),
            ("derive", "derived") => {
                step.expect("expanded", &under("PRK").derive("derived", &empty));
            }
            ("derive", "c e traffic" | "e exp master") => pass_over("the 0-RTT secrets"),
            ("derive", "") => {
                let (mut key, mut iv) = ([0; 16], [0; 12]);
                under("PRK").expand_label(b"key", &[], &mut key);
                under("PRK").expand_label(b"iv", &[], &mut iv);
                step.expect("key expanded", &key);
                step.expect("iv expanded", &iv);
            }
            ("derive" | "generate", label) => step.expect("expanded", &self.values[label]),
            ("calculate", label) => {
                step.expect("expanded", &under("PRK").derive("finished", &[]));
                let ours = if label == "finished" { step.side() } else { "binder" };
                step.expect("finished", &self.values[ours]);
            }
            _ => panic!("{step}: the step is unknown"),
        }
    }
}

/// That of the one ticket in the traces.
const TICKET_NONCE: &[u8] = &[0, 0];

/// By the real group, from the client's last private key and the server's share.
fn key_share_secret(steps: &[Step]) -> Vec<u8> {
    let last_key = |side| {
        let mut keys = steps.iter().filter(|step| step.action().starts_with("create"));
        keys.rfind(|step| step.side() == side).unwrap()
    };
    let (client, server) = (last_key("client"), last_key("server"));
    let group = ALGORITHMS.group(client.action().split(' ').nth(3).unwrap()).unwrap();
    let secret = group.kem.decapsulate(&client.value("private key"), &server.value("public key"));
    secret.unwrap().to_vec()
}
