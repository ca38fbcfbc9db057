//! Builds CRLs, without the crate's own writer.

use kemtls_pki::{Crl, TrustStore};

use crate::kit::*;

/// A CRL before it is signed. The kit's certificates have the serial 1 by default.
pub(crate) struct List {
    pub(crate) serials: Vec<i32>,
    pub(crate) years: [u16; 2],
    pub(crate) extensions: Vec<u8>,
    pub(crate) entry_extensions: Vec<u8>,
}

impl List {
    pub(crate) fn of(serials: &[i32]) -> Self {
        let (extensions, entry_extensions) = (Vec::new(), Vec::new());
        Self { serials: serials.into(), years: [2029, 2031], extensions, entry_extensions }
    }

    pub(crate) fn with(mut self, id: &str, critical: bool, value: &[u8]) -> Self {
        self.extensions.extend(extension(id, critical, value));
        self
    }

    pub(crate) fn during(self, years: [u16; 2]) -> Self {
        Self { years, ..self }
    }

    pub(crate) fn der(&self, issuer: &Draft) -> Vec<u8> {
        self.der_as(&common_name(&issuer.name), issuer)
    }

    /// Under this encoding of its issuer's name.
    pub(crate) fn der_as(&self, name: &[u8], issuer: &Draft) -> Vec<u8> {
        let unless_empty =
            |content: &[u8], whole: Vec<u8>| if content.is_empty() { vec![] } else { whole };
        let extra = unless_empty(&self.entry_extensions, sequence(&[&self.entry_extensions]));
        let tail = [utc(2025), extra].concat();
        let mut entries = Vec::new();
        for serial in &self.serials {
            let sign_bits = serial.leading_zeros().max(serial.leading_ones()) as usize;
            let digits = &serial.to_be_bytes()[(sign_bits - 1) / 8..];
            entries.extend(sequence(&[&der(2, &[digits]), &tail]));
        }
        let identifier = signature_identifier(&issuer.key);
        let body = sequence(&[
            &[2, 1, 1],
            &identifier,
            name,
            &utc(self.years[0]),
            &utc(self.years[1]),
            &unless_empty(&entries, sequence(&[&entries])),
            &unless_empty(&self.extensions, der(0xa0, &[&sequence(&[&self.extensions])])),
        ]);
        signed(&body, &identifier, &issuer.key)
    }
}

/// One whose CAs may sign lists.
pub(crate) fn path() -> Path {
    Path::with(|path| {
        path.root.key_usage(KEY_CERT_SIGN | CRL_SIGN);
        path.issuer.key_usage(KEY_CERT_SIGN | CRL_SIGN);
    })
}

pub(crate) fn with(path: &Path, crls: &[Vec<u8>]) -> TrustStore {
    path.store().with_crls(Crl::from_bytes(&crls.concat()).unwrap()).unwrap()
}
