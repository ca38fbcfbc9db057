//! What is written is read back, for seeded values.

use std::{
    net::{Ipv4Addr, Ipv6Addr},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use kemtls_ca::*;
use kemtls_pki::*;

use crate::kit::{ca, key};

struct Seeded(u64);

impl Seeded {
    fn below(&mut self, bound: u64) -> u64 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        (self.0 >> 8) % bound
    }

    fn text(&mut self, alphabet: &[u8], longest: u64) -> String {
        let len = 1 + self.below(longest);
        (0..len).map(|_| char::from(alphabet[self.below(alphabet.len() as u64) as usize])).collect()
    }

    /// `number` keeps the names of one list apart.
    fn name(&mut self, number: u64) -> String {
        match self.below(4) {
            0 => Ipv4Addr::from_bits((self.below(1 << 24) << 8 | number) as u32).to_string(),
            1 => Ipv6Addr::from_bits(u128::from(self.below(1 << 50)) << 70 | u128::from(number))
                .to_string(),
            2 => format!("*.{}.n{number}.test", self.text(b"ab0", 63)),
            _ => format!("{}.n{number}.test", self.text(b"ab0", 63)),
        }
    }
}

/// The lists' lengths pass through each form of DER's lengths and of base64's padding.
#[test]
fn names_survive_a_request_a_certificate_and_their_files() {
    let (mut random, ca, key) = (Seeded(0x9E37_79B9), ca("Ed25519"), key("Ed25519"));
    for _ in 0..60 {
        let names: Vec<_> = (0..=random.below(12)).map(|number| random.name(number)).collect();
        let csr = Csr::new(&names.iter().map(String::as_str).collect::<Vec<_>>(), &key).unwrap();
        let read = Csr::from_bytes(csr.to_pem().as_bytes()).unwrap();
        assert_eq!((read.der(), read.names()), (csr.der(), &names[..]));

        let accepted = ca.accept(&read, &CsrPolicy::default()).unwrap();
        let issued = ca.sign(&accepted, &Terms::default()).unwrap();
        let chain = Chain::from_bytes(issued.chain.to_pem().as_bytes()).unwrap();
        assert!(chain.certificates().eq(issued.chain.certificates()));
        let chain: Vec<_> = chain.certificates().collect();
        let peer = ca.trust_store().verify(&chain, Purpose::Any, SystemTime::now()).unwrap();
        assert_eq!((peer.names(), peer.public_key()), (&names[..], &key.public_key()));
    }
}

/// The next updates lie on both sides of 2050, where the encoding of a time changes.
#[test]
fn serials_times_and_reasons_survive_a_crl() {
    let (mut random, ca) = (Seeded(0x7F4A_7C15), ca("Ed25519"));
    let facts = |one: &Revocation| (one.serial.clone(), one.time, one.reason.code());
    for _ in 0..40 {
        let entry = |number| {
            let serial = format!("{}{number:02x}", random.text(b"0189af", 36));
            let time = UNIX_EPOCH + Duration::from_secs(random.below(1 << 30));
            let reason = Reason::from_code([0, 1, 3, 4, 5, 9][random.below(6) as usize]).unwrap();
            Revocation::new(&serial, time, reason).unwrap()
        };
        let entries: Vec<_> = (1..10).map(entry).collect();
        let lifetime = Duration::from_secs(1 + random.below(1 << 31));
        let pem = ca.crl(&entries, lifetime).unwrap().to_pem();
        let read = Crl::from_bytes(pem.as_bytes()).unwrap().remove(0);
        assert_eq!(read.next_update(), Some(read.this_update() + lifetime));
        let mut found: Vec<_> = read.revocations().map(|one| facts(&one)).collect();
        let mut expected: Vec<_> = entries.iter().map(facts).collect();
        found.sort();
        expected.sort();
        assert_eq!(found, expected);
    }
}
