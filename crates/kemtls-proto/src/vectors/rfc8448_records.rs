//! Each record of an RFC 8448 trace, written and read by the engine's record layer.

use alloc::{collections::BTreeMap, vec::Vec};

use kemtls_traits::Digest;

use super::rfc8448::{Step, split_messages, suite};
use crate::{
    Alert,
    message::kind,
    record::{Inbound, MAX_PLAINTEXT, Outbound, Protection, content},
};

/// `secrets` are the engine's own, by their labels.
pub(super) fn check(steps: &[Step], secrets: &BTreeMap<&str, Digest>) {
    for (side, handshake, application) in
        [("client", "c hs traffic", "c ap traffic"), ("server", "s hs traffic", "s ap traffic")]
    {
        let mut direction = Direction::new();
        let mut next_secret = Some(&secrets[handshake]);
        for step in steps.iter().filter(|step| step.side() == side) {
            match step.action() {
                // We derive no 0-RTT secret, but its records are records like any other.
                "derive secret \"tls13 c e traffic\"" => {
                    direction.use_secret(&Digest::new(&step.value("expanded")));
                }
                "send handshake record" => {
                    let payload = step.value("payload");
                    let messages = split_messages(&payload);
                    let ends_in_finished = messages.last().unwrap()[0] == kind::FINISHED;
                    // Each side sends its whole protected flight as one record.
                    if let Some(secret) = next_secret.take_if(|_| ends_in_finished) {
                        direction.use_secret(secret);
                    }
                    direction.carry(step, content::HANDSHAKE);
                    if ends_in_finished {
                        direction.use_secret(&secrets[application]);
                    }
                }
                "send application_data record" => direction.carry(step, content::APPLICATION_DATA),
                "send alert record" => direction.carry(step, content::ALERT),
                "send change_cipher_spec record" => {
                    direction.carry(step, content::CHANGE_CIPHER_SPEC);
                }
                other => assert!(!other.starts_with("send"), "{step}: the record is unknown"),
            }
        }
    }
}

struct Direction {
    sender: Outbound,
    receiver: Inbound,
}

impl Direction {
    fn new() -> Self {
        Self { sender: Outbound::new(MAX_PLAINTEXT), receiver: Inbound::default() }
    }

    fn use_secret(&mut self, secret: &Digest) {
        self.sender.key = Some(Protection::new(suite(), secret.clone()).unwrap());
        self.receiver.key = Some(Protection::new(suite(), secret.clone()).unwrap());
    }

    fn carry(&mut self, step: &Step, content_type: u8) {
        let (payload, mut written) = (step.value("payload"), Vec::new());
        let is_first_hello = step.side() == "client" && self.sender.control_bytes == 0;
        match content_type {
            content::HANDSHAKE if is_first_hello => self.sender.first_hello(&payload, &mut written),
            content::HANDSHAKE => self.sender.handshake(&payload, &mut written),
            content::APPLICATION_DATA => self.sender.data(&payload, &mut written),
            content::ALERT => self.sender.alert(Alert(payload[1]), &mut written),
            _ => {
                self.sender.owes_change_cipher_spec = true;
                self.sender.change_cipher_spec(&mut written)
            }
        }
        .unwrap();
        step.expect("complete record", &written);

        let mut record = step.value("complete record");
        let (header, body) = record.split_first_chunk_mut().unwrap();
        assert_eq!(Inbound::body_len(header), Ok(body.len()), "{step}");
        let opened = self.receiver.open(header, body, true, true).unwrap().unwrap();
        assert_eq!(opened.content_type, content_type, "{step}");
        step.expect("payload", opened.payload);
    }
}
