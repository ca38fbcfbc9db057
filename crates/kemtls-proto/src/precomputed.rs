//! The values of the key schedule that depend on nothing but the hash. Deriving them for each
//! handshake would be a tenth of its HMAC work.

use kemtls_traits::{Digest, Hash};

struct Precomputed {
    hash: &'static str,
    empty_hash: &'static [u8],
    handshake_salt: &'static [u8],
}

const TABLE: [Precomputed; 2] = [
    Precomputed {
        hash: "SHA-256",
        empty_hash: b"\xe3\xb0\xc4\x42\x98\xfc\x1c\x14\x9a\xfb\xf4\xc8\x99\x6f\xb9\x24\
            \x27\xae\x41\xe4\x64\x9b\x93\x4c\xa4\x95\x99\x1b\x78\x52\xb8\x55",
        handshake_salt: b"\x6f\x26\x15\xa1\x08\xc7\x02\xc5\x67\x8f\x54\xfc\x9d\xba\xb6\x97\
            \x16\xc0\x76\x18\x9c\x48\x25\x0c\xeb\xea\xc3\x57\x6c\x36\x11\xba",
    },
    Precomputed {
        hash: "SHA-384",
        empty_hash: b"\x38\xb0\x60\xa7\x51\xac\x96\x38\x4c\xd9\x32\x7e\xb1\xb1\xe3\x6a\
            \x21\xfd\xb7\x11\x14\xbe\x07\x43\x4c\x0c\xc7\xbf\x63\xf6\xe1\xda\
            \x27\x4e\xde\xbf\xe7\x6f\x65\xfb\xd5\x1a\xd2\xf1\x48\x98\xb9\x5b",
        handshake_salt: b"\x15\x91\xda\xc5\xcb\xbf\x03\x30\xa4\xa8\x4d\xe9\xc7\x53\x33\x0e\
            \x92\xd0\x1f\x0a\x88\x21\x4b\x44\x64\x97\x2f\xd6\x68\x04\x9e\x93\
            \xe5\x2f\x2b\x16\xfa\xd9\x22\xfd\xc0\x58\x44\x78\x42\x8f\x28\x2b",
    },
];

pub(crate) fn empty_hash(hash: &dyn Hash) -> Digest {
    find(hash).map_or_else(|| hash.hash(&[]), |row| Digest::new(row.empty_hash))
}

/// `Derive-Secret(early secret, "derived", "")`, where no PSK or stored key entered that secret.
pub(crate) fn handshake_salt(hash: &dyn Hash) -> Option<&'static [u8]> {
    find(hash).map(|row| row.handshake_salt)
}

fn find(hash: &dyn Hash) -> Option<&'static Precomputed> {
    TABLE.iter().find(|row| row.hash == hash.name())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schedule::Expander;

    #[test]
    fn each_value_is_what_the_key_schedule_would_derive() {
        for hash in kemtls_crypto::ALGORITHMS.cipher_suites.iter().map(|suite| suite.hash) {
            let early_secret = hash.hmac_key(&[]).sign(&[&[0; 48][..hash.output_len()]]);
            let salt = Expander::new(hash, &early_secret).derive("derived", &hash.hash(&[]));
            assert_eq!(handshake_salt(hash), Some(&*salt));
            assert_eq!(*empty_hash(hash), *hash.hash(&[]));
        }
    }
}
