//! The table's signature schemes, with the AlgorithmIdentifiers by which webpki finds them.

use std::sync::Mutex;

use kemtls_traits::{Algorithms, SignatureScheme};
use kemtls_util::sync;
use kemtls_x509::algorithm;

/// Every scheme of a table.
pub(super) struct Schemes {
    pub(super) all: Vec<&'static Adapter>,
    pub(super) post_quantum: Vec<&'static Adapter>,
}

impl Schemes {
    pub(super) fn new(table: &Algorithms) -> Self {
        let mut schemes = Self { all: Vec::new(), post_quantum: Vec::new() };
        for row in table.signatures.iter() {
            let spellings = |scheme| algorithm::parameters_of(scheme).map(move |it| (scheme, it));
            for (scheme, parameters) in row.schemes.iter().flat_map(spellings) {
                // No certificate can name a row whose OID is invalid.
                let (Ok(key), Ok(signature)) = (
                    algorithm::encode((row.oid, row.parameters)),
                    algorithm::encode((scheme.oid, parameters)),
                ) else {
                    continue;
                };
                let adapter = Adapter::shared(scheme, key, signature);
                schemes.all.push(adapter);
                schemes.post_quantum.extend(row.info.is_post_quantum().then_some(adapter));
            }
        }
        schemes
    }

    /// Whether signatures by a key with this AlgorithmIdentifier are post-quantum.
    pub(super) fn is_post_quantum(&self, key_algorithm: &[u8]) -> bool {
        self.post_quantum.iter().any(|scheme| scheme.key == key_algorithm)
    }
}

#[derive(Debug)]
pub(super) struct Adapter {
    pub(super) scheme: &'static SignatureScheme,
    pub(super) key: &'static [u8],
    pub(super) signature: &'static [u8],
}

impl Adapter {
    /// webpki wants identifiers that live for ever. Each scheme's are leaked once, however many
    /// trust stores a reloading server goes through.
    fn shared(scheme: &'static SignatureScheme, key: Vec<u8>, signature: Vec<u8>) -> &'static Self {
        static MADE: Mutex<Vec<&'static Adapter>> = Mutex::new(Vec::new());
        let mut made = sync::lock(&MADE);
        let same = |one: &&&Adapter| {
            std::ptr::eq(one.scheme, scheme) && one.key == key && one.signature == signature
        };
        if let Some(&adapter) = made.iter().find(same) {
            return adapter;
        }
        let adapter = Adapter { scheme, key: key.leak(), signature: signature.leak() };
        let adapter = &*Box::leak(Box::new(adapter));
        made.push(adapter);
        adapter
    }
}
