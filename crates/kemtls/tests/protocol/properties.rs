//! What holds in every flow, for seeded choices. `damage.rs` and `flows.rs` have the rest.

use crate::kit::*;

/// Every 32nd byte, from a start that moves on with each message, so that the flows share the work.
#[test]
fn a_changed_byte_is_noticed_all_through_the_hellos_and_short_messages_of_every_flow() {
    let mut start = 0;
    let is_counted = |item: &Item| item.is_handshake() && item.epoch != Epoch::Early;
    for (flow, retry) in every_flow() {
        let mut honest = flow.link_after_retry(retry);
        for (position, item) in honest.run().seen.iter().filter(|item| is_counted(item)).enumerate()
        {
            // The last 40 bytes hold a binder, a stored key's tail or a short message's end.
            let len = item.body.len();
            let places =
                (0..len).filter(|at| *at < 100 && item.epoch == Epoch::Plain || at + 40 >= len);
            start += 1;
            for at in places.skip(start % 32).step_by(32) {
                let mut link = flow.link_after_retry(retry);
                link.replace_nth(position, is_counted, |mut item| {
                    item.body[at] ^= 1 << (start % 8);
                    vec![item]
                });
                assert!(!link.end(item.from.other()).is_established(), "byte {at} of {item:?}");
            }
        }
    }
}

#[test]
fn a_changed_early_certificate_that_is_read_never_ends_in_pdk() {
    let mut random = Seeded::new(6);
    let read =
        FLOWS.iter().filter(|flow| flow.sends_early_certificate() && !flow.skips_records(false));
    for (flow, reach) in
        read.flat_map(|flow| [8, 8, 300, 300, usize::MAX, usize::MAX].map(|to| (flow, to)))
    {
        let mut link = flow.link();
        link.edit(Client, CERTIFICATE, |item| {
            assert!(item.epoch == Epoch::Early);
            let at = random.below(item.body.len().min(reach));
            item.body[at] ^= 1 << random.below(8);
        });
        for end in [&link.client, &link.server] {
            assert!(!end.is_established() || end.agreed().protocol == Protocol::Kemtls);
        }
        assert!(!link.server.is_established() || link.server.agreed().client_auth.is_some());
    }
}

/// `damage.rs` leaves out these flows, since nothing protects the records that are skipped.
#[test]
fn a_server_that_skips_early_records_skips_no_changed_later_one() {
    let mut random = Seeded::new(7);
    let is_counted = |record: &Record| !matches!(record.epoch, Epoch::Early | Epoch::Application);
    for (flow, retry) in every_flow().filter(|(flow, retry)| flow.skips_records(*retry)) {
        let mut honest = flow.link_after_retry(retry);
        for position in 0..honest.run().records.iter().filter(|record| is_counted(record)).count() {
            let (mut link, mut positions) = (flow.link_after_retry(retry), 0..);
            link.tamper(|record| {
                if is_counted(record) && positions.next() == Some(position) {
                    let at = 5 + random.below(record.bytes.len() - 5);
                    record.bytes[at] ^= 1 << random.below(8);
                }
            });
            let done = link.client.is_established() && link.server.is_established();
            assert!(!done, "record {position}");
        }
    }
}

#[test]
fn a_damaged_stream_ends_the_same_however_it_is_cut() {
    let mut random = Seeded::new(8);
    for (seed, (flow, retry)) in (0..).zip(every_flow()) {
        // A changed tag fails in the same way in every run, which a changed key or random need not.
        let is_counted = |record: &Record| !matches!(record.epoch, Epoch::Plain | Epoch::Early);
        let mut honest = flow.link_after_retry(retry);
        let position = random.below(honest.run().records.iter().filter(|r| is_counted(r)).count());
        let [whole, cut] = [None, Some(seed)].map(|seed| {
            let (mut link, mut positions) = (flow.link_after_retry(retry), 0..);
            (link.client.cutter, link.server.cutter) =
                (seed.map(Seeded::new), seed.map(Seeded::new));
            link.tamper(|record| {
                if is_counted(record) && positions.next() == Some(position) {
                    flip_last(&mut record.bytes);
                }
            });
            [link.client, link.server]
                .map(|end| (end.is_established(), end.error.as_ref().map(ToString::to_string)))
        });
        assert_eq!(whole, cut, "record {position}");
        assert!(whole.iter().any(|(established, error)| !established || error.is_some()));
    }
}

#[test]
fn what_one_side_encodes_the_other_decodes() {
    let mut random = Seeded::new(9);
    for (flow, retry) in every_flow() {
        let mut protocols: Vec<_> = (0..=random.below(20))
            .map(|_| {
                let len = [1, 255, 1 + random.below(255)][random.below(3)];
                random.bytes(len)
            })
            .collect();
        protocols.dedup();
        let chosen = protocols[random.below(protocols.len())].clone();
        let suite = kemtls::ALGORITHMS.cipher_suites[random.below(3)];
        let limits = [(); 2].map(|()| 63 + random.below(2000));
        let mut link = flow.link_with(
            |client| {
                let client = client.alpn(&protocols).cipher_suites([suite.name]);
                if retry { retrying(client) } else { client }.max_incoming_fragment(limits[0])
            },
            |server| server.alpn([&chosen]).max_incoming_fragment(limits[1]),
        );
        let agreed = link.complete();
        assert_eq!((agreed.alpn.as_ref(), agreed.cipher_suite), (Some(&chosen), suite));
        assert_eq!(agreed.server_name.as_deref(), Some(HOST));
        assert_eq!(&agreed, link.server.agreed());
    }
}
