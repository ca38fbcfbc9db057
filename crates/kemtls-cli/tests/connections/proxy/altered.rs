//! Certificates and lists that our CA would never make: one of its own, changed and signed again.

use std::time::{Duration, SystemTime};

use kemtls::pki::{CertificateSummary, Chain, Crl, PrivateKey, Usage};
use kemtls_crypto::SystemRandom;
use kemtls_traits::KeyAlgorithm;
use kemtls_util::time::format_time;

use crate::kit::Desk;

pub(super) const DAY: i64 = 24 * 60 * 60;

impl Desk {
    /// As [`Desk::new`], with signatures of a fixed length, and client.pem and ca.crl too.
    pub(crate) fn alterable() -> Self {
        let desk = Self::empty();
        desk.run("ca init ca --alg ML-DSA-44", b"").succeeded();
        desk.issue("kem", "ca");
        desk.issue("client", "ca --usage client");
        desk.run("ca crl ca --out ca.crl", b"").succeeded();
        desk
    }

    /// The file `from`, with its first certificate valid between two offsets from now, in seconds.
    pub(crate) fn redated(&self, from: &str, signer: &str, offsets: [i64; 2]) -> String {
        let chain = Chain::load(self.path(from)).unwrap();
        let first = CertificateSummary::from_der(chain.certificates().next().unwrap()).unwrap();
        let old = dates([first.not_before, first.not_after]);
        self.altered(from, signer, &old, &dates(offsets.map(from_now)))
    }

    /// The file `from`, with bytes of its first certificate replaced.
    pub(super) fn altered(&self, from: &str, signer: &str, old: &[u8], new: &[u8]) -> String {
        let chain = Chain::load(self.path(from)).unwrap();
        let mut certificates: Vec<_> = chain.certificates().collect();
        let first = self.signed_again(certificates[0], signer, old, new);
        certificates[0] = &first;
        Chain::from_der(&certificates).to_pem()
    }

    /// A new list from `ca`, as if its clock were ahead by `offset` seconds.
    pub(super) fn crl_at(&self, offset: i64) -> String {
        let ca = kemtls::pki::Ca::open(self.path("ca")).unwrap();
        let list = ca.crl(&[], Duration::from_secs(60)).unwrap();
        let old = dates([list.this_update(), list.next_update().unwrap()]);
        let new = dates([offset, offset + 30 * DAY].map(from_now));
        let der = self.signed_again(list.der(), "ca/issuer.key", &old, &new);
        Crl::from_bytes(&der).unwrap()[0].to_pem()
    }

    /// A list of `ca` without its signer's certificate, as other CAs write them.
    pub(super) fn bare(&self, list: &[u8]) -> Vec<u8> {
        // The end of that extension's OID.
        let [old, new] = [1, 99].map(|last| [0x82, 0x81, 0xfe, 0x78, 0x04, last]);
        self.signed_again(list, "ca/issuer.key", &old, &new)
    }

    /// The root of `ca` as a `TRUSTED CERTIFICATE` for this side alone.
    pub(super) fn root_for(&self, side: Usage) -> String {
        let root = Chain::load(self.path("ca/root.pem")).unwrap();
        let purpose = if side == Usage::Server { 1 } else { 2 };
        let limit = [0x30, 12, 0x30, 10, 6, 8, 0x2b, 6, 1, 5, 5, 7, 3, purpose];
        let block = Chain::from_der(&[&[root.leaf(), &limit].concat()]).to_pem();
        block.replace("CERTIFICATE", "TRUSTED CERTIFICATE")
    }

    /// Replaces a file in one step, so that a server reloads once.
    pub(super) fn replace(&self, name: &str, content: impl AsRef<[u8]>) {
        self.write("next", content);
        std::fs::rename(self.path("next"), self.path(name)).unwrap();
    }

    pub(super) fn signed_again(&self, der: &[u8], signer: &str, old: &[u8], new: &[u8]) -> Vec<u8> {
        let mut der = der.to_vec();
        let at = der.windows(old.len()).position(|found| found == old).unwrap();
        der[at..][..old.len()].copy_from_slice(new);
        let body = match der[4..8] {
            [0x30, 0x82, high, low] => 4 + usize::from(u16::from_be_bytes([high, low])),
            [0x30, 0x81, len, _] => 3 + usize::from(len),
            _ => 2 + usize::from(der[5]),
        };
        let key = PrivateKey::load(self.path(signer)).unwrap();
        let KeyAlgorithm::Signature(row) = key.algorithm() else { panic!("a KEM") };
        let signer = key.signing_key().unwrap();
        let signature = signer.sign(&row.schemes[0], &der[4..][..body], &mut SystemRandom).unwrap();
        der.truncate(der.len() - signature.len());
        [der, signature].concat()
    }
}

fn from_now(offset: i64) -> SystemTime {
    let (now, distance) = (SystemTime::now(), Duration::from_secs(offset.unsigned_abs()));
    if offset < 0 { now - distance } else { now + distance }
}

/// Two UTCTimes.
fn dates(times: [SystemTime; 2]) -> Vec<u8> {
    let encode = |time| {
        let digits = format_time(time).into_bytes().into_iter().filter(u8::is_ascii_digit);
        [0x17, 13].into_iter().chain(digits.skip(2)).chain(*b"Z")
    };
    times.into_iter().flat_map(encode).collect()
}
