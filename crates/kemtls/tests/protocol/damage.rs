//! Seeded damage to handshakes. None may succeed, and nothing may panic.

use crate::kit::*;

/// Early Certificates are left out: one that is damaged is declined, and the handshake goes on.
fn is_protected(item: &Item) -> bool {
    item.is_handshake() && item.epoch != Epoch::Early
}

fn assert_fails_with(mut link: Link, position: usize, damage: impl FnOnce(&mut Vec<u8>)) {
    let mut victim = Client;
    link.replace_nth(position, is_protected, |mut item| {
        victim = item.from.other();
        damage(&mut item.body);
        vec![item]
    });
    assert!(!link.end(victim).is_established(), "message {position} was accepted");
    assert!(link.client.error.is_some() || link.server.error.is_some(), "message {position}");
}

#[test]
fn a_changed_or_shortened_message_fails_even_under_the_right_keys() {
    let mut random = Seeded::new(3);
    for (flow, retry) in every_flow() {
        let mut honest = flow.link_after_retry(retry);
        for position in 0..honest.run().seen.iter().filter(|item| is_protected(item)).count() {
            // Most of the structure lies near the start.
            for reach in [8, 300, usize::MAX] {
                assert_fails_with(flow.link_after_retry(retry), position, |body| {
                    let at = random.below(body.len().min(reach));
                    body[at] ^= 1 << random.below(8);
                });
            }
            assert_fails_with(flow.link_after_retry(retry), position, |body| {
                body.truncate(random.below(body.len()));
            });
        }
    }
}

#[test]
fn each_byte_outside_the_keys_of_a_pdk_hello_and_its_answer_is_protected() {
    let mut honest = PDK.link();
    honest.run();
    for (position, hello) in
        honest.seen.iter().filter(|item| is_protected(item)).take(2).enumerate()
    {
        let keys = [KEY_SHARE, STORED_AUTH_KEY].map(|kind| hello.extension(kind).unwrap());
        let inside_key = |at: usize| {
            let around = hello.body.get(at.saturating_sub(40)..=at).unwrap();
            at >= 40 && keys.iter().any(|key| contains(key, around))
        };
        for at in (0..hello.body.len()).filter(|at| !inside_key(*at)) {
            assert_fails_with(PDK.link(), position, |body| body[at] ^= 1 << (at % 8));
        }
    }
}

#[test]
fn a_changed_or_shortened_record_completes_no_handshake() {
    let mut random = Seeded::new(4);
    for (flow, retry) in every_flow().filter(|(flow, retry)| !flow.skips_records(*retry)) {
        let mut honest = flow.link_after_retry(retry);
        let counted = |record: &Record| record.epoch != Epoch::Application;
        for position in 0..honest.run().records.iter().filter(|record| counted(record)).count() {
            for damage in 0..3 {
                let (mut link, mut passed) = (flow.link_after_retry(retry), 0);
                link.tamper(|record| {
                    passed += usize::from(counted(record));
                    if !counted(record) || passed != position + 1 {
                        return;
                    }
                    let len = record.bytes.len();
                    let at = match (damage, record.epoch) {
                        // RFC 8446 has the version of a plaintext record ignored.
                        (0, Epoch::Plain) => [0, 3, 4][random.below(3)],
                        (0, _) => random.below(5),
                        (1, _) => 5 + random.below(len - 5),
                        _ => return record.bytes.truncate(1 + random.below(len - 1)),
                    };
                    record.bytes[at] ^= 1 << random.below(8);
                });
                let done = link.client.is_established() && link.server.is_established();
                assert!(!done, "damage {damage} to record {position}");
            }
        }
    }
}

#[test]
fn random_records_establish_nothing() {
    let mut random = Seeded::new(5);
    for round in 0..400 {
        let (mut link, side) = (PDK_MUTUAL.link(), [Client, Server][round % 2]);
        while link.end(side).error.is_none() {
            let len = random.below(90);
            let mut payload = random.bytes(len);
            if let Some(kind) = payload.first_mut() {
                *kind = [CLIENT_HELLO, SERVER_HELLO][random.below(2)];
                let announced = field(3, &vec![0; len.saturating_sub(4)]);
                payload.iter_mut().skip(1).zip(&announced[..3]).for_each(|(to, from)| *to = *from);
            }
            let content_type = [20, 21, 22, 22, 22, 23][random.below(6)];
            link.end(side).receive(&crypto::plain_record(content_type, &payload));
        }
        link.assert_learnt_nothing(side);
    }
}
