//! Our two sides against each other, and against damage.

use std::sync::LazyLock;

use kemtls::{
    ALGORITHMS, Identity, ServerName,
    pki::{Ca, Request},
};
use kemtls_archive::tls12::{Connection, Error, Suite};
use kemtls_crypto::SystemRandom;
use kemtls_traits::KeyRef;

pub(crate) static PARTIES: LazyLock<(Ca, Identity)> = LazyLock::new(|| {
    let ecdsa = ALGORITHMS.signature("ECDSA-P256").unwrap();
    let ca = Ca::new(ecdsa, ecdsa).unwrap();
    let identity = ca.issue(&Request::new(&["lab.test"], ALGORITHMS.key_algorithm("RSA").unwrap()));
    (ca, identity.unwrap())
});

fn pair(suites: [Suite; 2], name: &str) -> [Connection; 2] {
    let (ca, identity) = &*PARTIES;
    let client =
        Connection::client(suites[0], &ca.trust_store(), &ServerName::parse(name).unwrap());
    [client.unwrap(), Connection::server(suites[1], identity)]
}

/// Runs the four flights, each through `meddle`, and gives their lengths.
fn shake(
    ends: &mut [Connection; 2],
    meddle: impl Fn(usize, &mut [u8]),
) -> Result<Vec<usize>, Error> {
    let flight = |number: usize| {
        let mut bytes = ends[number % 2].take_outgoing();
        meddle(number, &mut bytes);
        bytes.chunks(100).try_for_each(|part| ends[1 - number % 2].receive(part))?;
        Ok(bytes.len())
    };
    (0..4).map(flight).collect()
}

#[test]
fn both_suites_carry_data_and_kyber_adds_exactly_its_fields() {
    let [classical, hybrid] = [Suite::Classical, Suite::Hybrid].map(|suite| {
        let mut ends = pair([suite; 2], "lab.test");
        assert!(ends[0].write(b"early").is_err());
        let flights = shake(&mut ends, |_, _| ()).unwrap();
        for _ in 0..2 {
            let [from, to] = &mut ends;
            from.write(&[7; 40_000]).unwrap();
            to.receive(&from.take_outgoing()).unwrap();
            assert_eq!(to.take_data(), [7; 40_000]);
            ends.reverse();
        }
        flights
    });
    let extra: Vec<_> =
        hybrid.iter().zip(classical).map(|(with, without)| with - without).collect();
    assert_eq!(extra, [4 + 2 + 2, 2 + 2 + 800, 2 + 768, 0]);
}

#[test]
fn a_changed_byte_in_any_flight_establishes_no_client() {
    let lengths = shake(&mut pair([Suite::Hybrid; 2], "lab.test"), |_, _| ()).unwrap();
    for (flight, len) in lengths.into_iter().enumerate() {
        for at in (3..len).rev().step_by(len / 7) {
            let mut ends = pair([Suite::Hybrid; 2], "lab.test");
            let _ = shake(&mut ends, |number, bytes| {
                if number == flight {
                    bytes[at] ^= 0x10;
                }
            });
            assert!(!ends[0].is_established(), "flight {flight}, byte {at}");
        }
    }
}

#[test]
fn a_good_signature_under_a_scheme_that_was_not_offered_is_refused() {
    const RSA_PSS_SHA384: u16 = 0x0805;
    let KeyRef::Signing(row, key) = PARTIES.1.key().as_key_ref() else { panic!("not RSA") };
    let scheme = row.schemes.iter().find(|scheme| scheme.code == RSA_PSS_SHA384).unwrap();
    let [mut client, mut server] = pair([Suite::Classical; 2], "lab.test");
    let hello = client.take_outgoing();
    server.receive(&hello).unwrap();
    let mut flight = server.take_outgoing();

    // A named curve, P-256, and an uncompressed point; then the scheme and the signature.
    let start = flight.windows(5).rposition(|bytes| bytes == [3, 0, 23, 65, 4]).unwrap();
    let end = start + 4 + 65;
    let signed = [&hello[11..43], &flight[11..43], &flight[start..end]].concat();
    let signature = key.sign(scheme, &signed, &mut SystemRandom).unwrap();
    flight[end..end + 2].copy_from_slice(&RSA_PSS_SHA384.to_be_bytes());
    flight[end + 4..][..signature.len()].copy_from_slice(&signature);
    let error = client.receive(&flight).unwrap_err();
    assert!(error.to_string().contains("not offered"), "{error}");
}

#[test]
fn another_name_or_another_suite_is_refused() {
    let error = shake(&mut pair([Suite::Hybrid; 2], "other.test"), |_, _| ()).unwrap_err();
    assert!(error.to_string().contains("other.test"), "{error}");
    let error = shake(&mut pair([Suite::Classical, Suite::Hybrid], "lab.test"), |_, _| ());
    assert!(error.unwrap_err().to_string().contains("does not offer ECDHE-KYBER"));
}
