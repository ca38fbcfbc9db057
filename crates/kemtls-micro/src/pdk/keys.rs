//! The bytes that hold a device's keys. `docs/formats.md` describes them.

use alloc::vec::Vec;

use kemtls_traits::SecretBytes;

use crate::Error;

const MAGIC: &[u8; 11] = b"kemtls-keys";
const VERSION: u8 = 2;
const KEPT: u8 = 1;

const DAMAGED: Error = Error::DamagedKeys;

/// The fields of what `kemtls device keys` writes. A program needs only
/// [`Config::from_keys`](super::Config::from_keys), which also checks the keys themselves.
#[derive(Clone, Copy, Default)]
#[non_exhaustive]
pub struct Keys<'a> {
    /// The server's key.
    pub server: PreparedServerKey<'a>,
    /// The key to try if that one is declined.
    pub spare: Option<PreparedServerKey<'a>>,
    /// The host name to ask for.
    pub server_name: Option<&'a str>,
    /// The device's own chain and key.
    pub identity: Option<PreparedIdentity<'a>>,
    /// The server has that chain already, so the first handshake may name it.
    pub is_kept: bool,
}

/// A server's key, with what the device would otherwise compute from it.
#[derive(Clone, Copy, Default)]
#[non_exhaustive]
pub struct PreparedServerKey<'a> {
    /// The DER SubjectPublicKeyInfo.
    pub spki: &'a [u8],
    /// Its SHA-256.
    pub fingerprint: Option<&'a [u8; 32]>,
    /// For a hybrid key, the multiples of its X25519 point. It may be empty.
    pub table: &'a [u8],
}

/// A device's own chain and key, with what it would otherwise compute from them.
#[derive(Clone, Copy, Default)]
#[non_exhaustive]
pub struct PreparedIdentity<'a> {
    /// As for [`Config::identity`](super::Config::identity).
    pub certificate_message: &'a [u8],
    /// As for [`Config::identity`](super::Config::identity).
    pub private_key: &'a [u8],
    /// The SHA-256 of the leaf's DER.
    pub leaf_hash: Option<&'a [u8; 32]>,
}

impl<'a> Keys<'a> {
    /// Reads the keys with which `bytes` begins.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let (version, mut rest) = match bytes.strip_prefix(MAGIC) {
            Some([version @ (1 | VERSION), rest @ ..]) => (*version, rest),
            // Writing was cut short, and the flash is still erased.
            Some([] | [0 | 0xFF, ..]) => return Err(DAMAGED),
            Some(_) => return Err(Error::NewerKeys),
            None => return Err(Error::NoKeys),
        };
        // Version 1 has the first four fields, and no checksum.
        let mut fields: [&[u8]; 11] = [&[]; 11];
        for field in fields.iter_mut().take(if version == 1 { 4 } else { 11 }) {
            let (len, tail) = rest.split_first_chunk().ok_or(DAMAGED)?;
            (*field, rest) =
                tail.split_at_checked(u16::from_le_bytes(*len).into()).ok_or(DAMAGED)?;
        }
        let covered = bytes.get(..bytes.len() - rest.len()).unwrap_or_default();
        if version != 1 && rest.first_chunk() != Some(&adler32(covered).to_le_bytes()) {
            return Err(DAMAGED);
        }

        let [spki, name, certificate_message, private_key, flags, leaf_hash, ref others @ ..] =
            fields;
        let [fingerprint, table, spare, spare_fingerprint, spare_table] = *others;
        let server_key = |spki, fingerprint: &'a [u8], table| PreparedServerKey {
            spki,
            fingerprint: fingerprint.try_into().ok(),
            table,
        };
        let leaf_hash = leaf_hash.try_into().ok();
        Ok(Self {
            server: server_key(spki, fingerprint, table),
            spare: (!spare.is_empty()).then(|| server_key(spare, spare_fingerprint, spare_table)),
            server_name: Some(ascii(name).ok_or(DAMAGED)?).filter(|name| !name.is_empty()),
            identity: (!private_key.is_empty()).then_some(PreparedIdentity {
                certificate_message,
                private_key,
                leaf_hash,
            }),
            is_kept: flags == [KEPT],
        })
    }

    /// Writes the keys in the latest version.
    pub fn encode(&self) -> Result<SecretBytes, Error> {
        let hash = |hash: Option<&'a [u8; 32]>| hash.map_or(&[][..], |hash| hash);
        let (server, spare) = (self.server, self.spare.unwrap_or_default());
        let identity = self.identity.unwrap_or_default();
        let fields = [
            server.spki,
            self.server_name.unwrap_or_default().as_bytes(),
            identity.certificate_message,
            identity.private_key,
            if self.is_kept { &[KEPT] } else { &[0] },
            hash(identity.leaf_hash),
            hash(server.fingerprint),
            server.table,
            spare.spki,
            hash(spare.fingerprint),
            spare.table,
        ];
        if fields.iter().any(|field| field.len() > u16::MAX.into()) {
            return Err(Error::Config("a device's chain has at most 65,535 bytes"));
        }
        let lens = fields.map(|field| (field.len() as u16).to_le_bytes());
        let fields = lens.iter().zip(fields).flat_map(|(len, field)| [len, field]);
        let parts = Vec::from_iter([&MAGIC[..], &[VERSION]].into_iter().chain(fields));
        let covered = SecretBytes::concat(&parts);
        Ok(SecretBytes::concat(&[&covered, &adler32(&covered).to_le_bytes()]))
    }
}

/// `str::from_utf8` would take several hundred bytes of flash.
#[allow(unsafe_code)]
fn ascii(bytes: &[u8]) -> Option<&str> {
    // SAFETY: ASCII is UTF-8.
    bytes.iter().all(u8::is_ascii).then(|| unsafe { str::from_utf8_unchecked(bytes) })
}

/// RFC 1950, section 8.2. It needs no table, and no branch depends on the private key that it covers.
fn adler32(bytes: &[u8]) -> u32 {
    const MODULUS: u32 = 65_521;
    // 2^16 is 15 more than the modulus. Folding twice leaves less than twice the modulus.
    let fold = |sum: u32| (sum & 0xFFFF) + 15 * (sum >> 16);
    let reduce = |sum: u32| {
        let sum = fold(fold(sum));
        (sum + 15 * ((sum + (0x1_0000 - MODULUS)) >> 16)) & 0xFFFF
    };
    let (mut low, mut high) = (1, 0);
    // No sum overflows within this many bytes.
    for chunk in bytes.chunks(4096) {
        for byte in chunk {
            low += u32::from(*byte);
            high += low;
        }
        (low, high) = (reduce(low), reduce(high));
    }
    high << 16 | low
}
