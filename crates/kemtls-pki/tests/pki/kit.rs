//! Builds certificates, wrong ones too, without the crate's own writer.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use kemtls_ca::Ca;
use kemtls_crypto::ALGORITHMS;
use kemtls_pki::{PrivateKey, Purpose, ServerName, TrustStore, Verified, VerifyError};
use kemtls_traits::KeyAlgorithm;
use kemtls_util::file::Overwrite;

pub(crate) use crate::encoding::*;

pub(crate) const HOST: &str = "db.example.com";

pub(crate) const KEY_USAGE: &str = "2.5.29.15";
pub(crate) const ALT_NAMES: &str = "2.5.29.17";
pub(crate) const BASIC_CONSTRAINTS: &str = "2.5.29.19";
pub(crate) const EXTENDED_KEY_USAGE: &str = "2.5.29.37";
pub(crate) const SERVER_AUTH: &str = "1.3.6.1.5.5.7.3.1";
pub(crate) const CLIENT_AUTH: &str = "1.3.6.1.5.5.7.3.2";

pub(crate) const DIGITAL_SIGNATURE: u8 = 0x80;
pub(crate) const KEY_ENCIPHERMENT: u8 = 0x20;
pub(crate) const KEY_AGREEMENT: u8 = 0x08;
pub(crate) const KEY_CERT_SIGN: u8 = 0x04;
pub(crate) const CRL_SIGN: u8 = 0x02;

/// Asserts that a result is an error of this pattern, and gives the error.
macro_rules! refused {
    ($result:expr, $pattern:pat $(if $guard:expr)?) => {{
        let error = $result.unwrap_err();
        assert!(matches!(&error, $pattern $(if $guard)?), "{error:?}");
        error
    }};
}
pub(crate) use refused;

#[track_caller]
pub(crate) fn assert_says(error: impl ToString, words: &str) {
    let message = error.to_string();
    assert!(message.contains(words), "{message:?} lacks {words:?}");
}

pub(crate) fn algorithm(name: &str) -> KeyAlgorithm {
    ALGORITHMS.key_algorithm(name).unwrap()
}

pub(crate) fn key(name: &str) -> PrivateKey {
    PrivateKey::generate(algorithm(name)).unwrap()
}

pub(crate) fn ca(name: &str) -> Ca {
    let row = ALGORITHMS.signature(name).unwrap();
    Ca::new(row, row).unwrap()
}

pub(crate) fn saved_ca() -> (tempfile::TempDir, Ca) {
    let folder = tempfile::tempdir().unwrap();
    let ca = ca("Ed25519").save(&folder, Overwrite::No).unwrap();
    (folder, ca)
}

pub(crate) fn from_openssl(name: &str) -> std::path::PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../kemtls-pki/tests/pki/openssl", name].iter().collect()
}

/// The start of a year.
pub(crate) fn year(year: u64) -> SystemTime {
    let days = (year - 1970) * 365 + (year - 1969) / 4;
    UNIX_EPOCH + Duration::from_secs(days * 24 * 60 * 60)
}

/// A certificate before it is signed.
#[derive(Clone)]
pub(crate) struct Draft {
    pub(crate) name: String,
    pub(crate) key: PrivateKey,
    pub(crate) spki: Vec<u8>,
    pub(crate) years: [u16; 2],
    /// The content of the INTEGER.
    pub(crate) serial: Vec<u8>,
    pub(crate) is_version_1: bool,
    /// To claim another signature algorithm than the true one.
    pub(crate) signature_oid: Option<&'static str>,
    pub(crate) extensions: Vec<(&'static str, bool, Vec<u8>)>,
}

impl Draft {
    fn new(name: &str, algorithm: &str) -> Self {
        let key = key(algorithm);
        Self {
            name: name.into(),
            spki: key.public_key().spki().into(),
            key,
            years: [2020, 2040],
            serial: vec![1],
            is_version_1: false,
            signature_oid: None,
            extensions: Vec::new(),
        }
    }

    pub(crate) fn ca(name: &str, algorithm: &str) -> Self {
        let mut draft = Self::new(name, algorithm);
        draft.constraints(true, None).key_usage(KEY_CERT_SIGN);
        draft
    }

    pub(crate) fn leaf(algorithm: &str, key_usage: u8) -> Self {
        let mut draft = Self::new("leaf", algorithm);
        draft.key_usage(key_usage).names(&[&dns(HOST)]).purposes(&[SERVER_AUTH]);
        draft
    }

    pub(crate) fn remove(&mut self, id: &str) -> &mut Self {
        self.extensions.retain(|(other, ..)| *other != id);
        self
    }

    pub(crate) fn set(&mut self, id: &'static str, critical: bool, value: Vec<u8>) -> &mut Self {
        self.remove(id).extensions.push((id, critical, value));
        self
    }

    pub(crate) fn constraints(&mut self, is_ca: bool, path_length: Option<u8>) -> &mut Self {
        let is_ca: &[u8] = if is_ca { &[1, 1, 0xff] } else { &[] };
        let path_length = path_length.map_or(vec![], |length| vec![2, 1, length]);
        self.set(BASIC_CONSTRAINTS, true, sequence(&[is_ca, &path_length]))
    }

    pub(crate) fn key_usage(&mut self, bits: u8) -> &mut Self {
        self.set(KEY_USAGE, true, der(3, &[&[bits.trailing_zeros() as u8 % 8, bits]]))
    }

    pub(crate) fn names(&mut self, names: &[&[u8]]) -> &mut Self {
        self.set(ALT_NAMES, false, sequence(names))
    }

    pub(crate) fn purposes(&mut self, purposes: &[&str]) -> &mut Self {
        let list: Vec<u8> = purposes.iter().flat_map(|purpose| oid(purpose)).collect();
        self.set(EXTENDED_KEY_USAGE, false, sequence(&[&list]))
    }

    pub(crate) fn permit(&mut self, subtree: &[u8]) -> &mut Self {
        self.set("2.5.29.30", true, sequence(&[&der(0xa0, &[&sequence(&[subtree])])]))
    }

    pub(crate) fn exclude(&mut self, subtree: &[u8]) -> &mut Self {
        self.set("2.5.29.30", true, sequence(&[&der(0xa1, &[&sequence(&[subtree])])]))
    }

    pub(crate) fn self_signed(&self) -> Vec<u8> {
        self.signed_by(self)
    }

    pub(crate) fn signed_by(&self, issuer: &Draft) -> Vec<u8> {
        let scheme = scheme(&issuer.key);
        let identifier =
            sequence(&[&oid(self.signature_oid.unwrap_or(scheme.oid)), scheme.parameters]);
        let extensions = self
            .extensions
            .iter()
            .flat_map(|(id, critical, value)| extension(id, *critical, value));
        let extensions = der(0xa3, &[&sequence(&[&extensions.collect::<Vec<_>>()])]);
        let tbs = sequence(&[
            if self.is_version_1 { &[] } else { &[0xa0, 3, 2, 1, 2] },
            &der(2, &[&self.serial]),
            &identifier,
            &common_name(&issuer.name),
            &sequence(&[&utc(self.years[0]), &utc(self.years[1])]),
            &common_name(&self.name),
            &self.spki,
            if self.is_version_1 { &[] } else { &extensions },
        ]);
        signed(&tbs, &identifier, &issuer.key)
    }
}

/// A root, an issuer and a leaf that are valid in 2030, until a test breaks one rule.
#[derive(Clone)]
pub(crate) struct Path {
    pub(crate) root: Draft,
    pub(crate) issuer: Draft,
    pub(crate) leaf: Draft,
}

impl Path {
    pub(crate) fn new() -> Self {
        Self::under("Ed25519", "Ed25519")
    }

    pub(crate) fn under(root: &str, issuer: &str) -> Self {
        let leaf = Draft::leaf("ML-KEM-512", KEY_ENCIPHERMENT);
        Self { root: Draft::ca("root", root), issuer: Draft::ca("issuer", issuer), leaf }
    }

    pub(crate) fn with(change: impl FnOnce(&mut Self)) -> Self {
        let mut path = Self::new();
        change(&mut path);
        path
    }

    /// One path for each of the three certificates, with that one changed, and its subject.
    pub(crate) fn with_each(change: impl Fn(&mut Draft)) -> [(Self, &'static str); 3] {
        [
            (Self::with(|path| change(&mut path.leaf)), "CN=leaf"),
            (Self::with(|path| change(&mut path.issuer)), "CN=issuer"),
            (Self::with(|path| change(&mut path.root)), "CN=root"),
        ]
    }

    pub(crate) fn chain(&self) -> Vec<Vec<u8>> {
        vec![self.leaf.signed_by(&self.issuer), self.issuer.signed_by(&self.root)]
    }

    pub(crate) fn store(&self) -> TrustStore {
        store(&[self.root.self_signed()])
    }

    pub(crate) fn verify(&self) -> Result<Verified, VerifyError> {
        verify(&self.store(), &self.chain())
    }

    pub(crate) fn verify_for(&self, name: &str) -> Result<Verified, VerifyError> {
        self.verify_as(Purpose::Server(&ServerName::parse(name).unwrap()))
    }

    pub(crate) fn verify_as(&self, purpose: Purpose<'_>) -> Result<Verified, VerifyError> {
        self.store().verify(&slices(&self.chain()), purpose, year(2030))
    }
}

pub(crate) fn store(roots: &[Vec<u8>]) -> TrustStore {
    TrustStore::from_bytes(&roots.concat()).unwrap()
}

pub(crate) fn slices(chain: &[Vec<u8>]) -> Vec<&[u8]> {
    chain.iter().map(Vec::as_slice).collect()
}

/// As the server [`HOST`], in 2030.
pub(crate) fn verify(store: &TrustStore, chain: &[Vec<u8>]) -> Result<Verified, VerifyError> {
    store.verify(&slices(chain), Purpose::Server(&ServerName::parse(HOST).unwrap()), year(2030))
}
