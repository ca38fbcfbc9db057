//! The KEMTLS traces of a second implementation, replayed through the engine's public API. Fed
//! the other side's records, each role must write its own byte for byte.

mod context;
mod recorded;
mod trace;

use anyhow::{Context as _, Result, ensure};
use kemtls_crypto::ALGORITHMS;
use kemtls_proto::{Connection, Protocol};

use self::{
    context::Party,
    trace::{Role, Trace},
};
use super::{
    load::Fields,
    suite::{Replay, Suite, same},
};

const TRACES: [&str; 7] =
    ["full", "full-sha384", "mutual", "pdk", "pdk-mutual", "pdk-declined", "pdk-hrr"];

/// The traces' labels, and the key log's.
const SECRETS: [(&str, &str); 8] = [
    ("c e hs traffic", "CLIENT_EARLY_HANDSHAKE_TRAFFIC_SECRET"),
    ("c hs traffic", "CLIENT_HANDSHAKE_TRAFFIC_SECRET"),
    ("s hs traffic", "SERVER_HANDSHAKE_TRAFFIC_SECRET"),
    ("c ahs traffic", "CLIENT_AUTH_HANDSHAKE_TRAFFIC_SECRET"),
    ("s ahs traffic", "SERVER_AUTH_HANDSHAKE_TRAFFIC_SECRET"),
    ("c ap traffic", "CLIENT_TRAFFIC_SECRET_0"),
    ("s ap traffic", "SERVER_TRAFFIC_SECRET_0"),
    ("exp master", "EXPORTER_SECRET"),
];

pub(super) fn check(suite: &mut Suite) -> Result<()> {
    for name in TRACES {
        let trace = Trace::load(name)?;
        for (number, encapsulation) in trace.encapsulations()?.iter().enumerate() {
            suite.case(format!("{name}, encapsulation {number}"), || encapsulation.check());
        }
        for role in [Role::Client, Role::Server] {
            suite.case(format!("{name}, as the {}", role.name()), || replay(&trace, role));
        }
    }
    Ok(())
}

fn replay(trace: &Trace, role: Role) -> Result<()> {
    let (party, randomness) = (Party::new(trace, role)?, trace.randomness(role)?);
    let (data, mut written, mut read) = (trace.json.hex("data")?, Vec::new(), Vec::new());
    let mut connection = match role {
        Role::Client => Connection::client(&party, Replay(&randomness), &mut written)?,
        Role::Server => Connection::server(&party, Replay(&randomness)),
    };

    let (mut has_sent, mut could_send_early) = (false, false);
    for (number, mut record) in trace.records(role.other())?.into_iter().enumerate() {
        let received = connection.receive(&mut record, &mut written);
        let received = received.with_context(|| format!("the peer's record {number}"))?;
        ensure!(received.consumed == record.len(), "the peer's record {number} was not used up");
        read.extend_from_slice(&record[received.data]);
        could_send_early |= connection.may_send() && !connection.is_established();

        // The client speaks as soon as it may and closes on the echo; the server follows.
        let (speaks, closes) = match role {
            Role::Client => (connection.may_send(), read == data),
            Role::Server => (read == data, connection.peer_closed()),
        };
        if speaks && !std::mem::replace(&mut has_sent, true) {
            connection.send(&data, &mut written)?;
        }
        if closes {
            connection.close(&mut written)?;
        }
    }

    let (mut expected, mut rest) = (trace.records(role)?, written.as_slice());
    if role == Role::Client {
        // The one byte in which we differ: a first ClientHello's record may say TLS 1.0 or 1.2
        // (RFC 8446, section 5.1). We say 1.0, as RFC 8448 does. Nothing hashes it.
        expected[0][2] = 1;
    }
    for (number, record) in expected.iter().enumerate() {
        let ours = rest.split_off(..record.len().min(rest.len())).unwrap_or_default();
        same(&format!("our record {number}"), ours, record)?;
    }
    ensure!(rest.is_empty(), "we wrote {} bytes more than the trace", rest.len());
    same("the data", &read, &data)?;
    ensure!(connection.peer_closed(), "the peer's close_notify was not seen");
    ensure!(
        could_send_early == ((role == Role::Server) == trace.is_pdk()),
        "only a KEMTLS client and a PDK server may send before the peer's Finished"
    );

    let (exporter, mut exported) = (&trace.json["exporter"], [0; 32]);
    let label = exporter.text("label")?.as_bytes();
    connection.export(label, &exporter.hex("context")?, &mut exported)?;
    same("the exporter", &exported, &exporter.hex("value")?)?;

    let negotiated = connection.negotiated().context("nothing was negotiated")?;
    let protocol = if trace.is_pdk() { Protocol::KemtlsPdk } else { Protocol::Kemtls };
    ensure!(
        negotiated.protocol == protocol
            && negotiated.client_auth.is_some() == trace.is_mutual()
            && negotiated.hello_retry == trace.has_retry(),
        "the flow was {negotiated:?}"
    );
    check_secrets(trace, role, &party)
}

fn check_secrets(trace: &Trace, role: Role, party: &Party) -> Result<()> {
    let (secrets, mut logged) = (&trace.json["secrets"], party.logged.take());
    let reads_early_certificate = trace.is_pdk() && trace.is_mutual();
    for (name, label) in SECRETS {
        let unknown_to_us =
            name == "c e hs traffic" && role == Role::Server && !reads_early_certificate;
        if !secrets[name].is_null() && !unknown_to_us {
            let ours = logged.remove(label).with_context(|| format!("{label} was not logged"))?;
            same(label, &ours, &secrets.hex(name)?)?;
        }
    }
    ensure!(logged.is_empty(), "the trace lacks {:?}", logged.keys());

    // No trace has a ticket, so `res master` shows only in the PSK that the server would seal.
    if role == Role::Server {
        let hash = trace.cipher_suite()?.hash;
        let (head, nonce, first_block) = ([0, hash.output_len() as u8, 16], [1, 0], [1]);
        let key = hash.hmac_key(&secrets.hex("res master")?);
        let psk = key.sign(&[&head, b"tls13 resumption", &nonce, &first_block]);
        let holds_psk = party.session.take().windows(psk.len()).any(|part| *part == *psk);
        ensure!(holds_psk, "the ticket's PSK does not come from res master");
    }
    Ok(())
}

fn sha256(bytes: &[u8]) -> [u8; 32] {
    ALGORITHMS.sha256.hash(&[bytes])[..].try_into().expect("SHA-256 gives 32 bytes")
}
