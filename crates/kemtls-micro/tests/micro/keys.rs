//! The bytes that hold a device's keys. The command's tests open the released samples.

use kemtls::pki::Usage;
use kemtls_micro::{
    Error,
    pdk::{Config, Keys, PreparedIdentity},
};

use crate::kit::{device, issue, pinning};

#[test]
fn keys_that_are_erased_cut_or_changed_in_any_byte_are_refused() {
    let (server, (chain, key)) = (issue("ML-KEM-512", Usage::Server), device("ML-KEM-512"));
    let (mut keys, mut ours) = (Keys::default(), PreparedIdentity::default());
    (ours.certificate_message, ours.private_key) = (&chain, &key);
    (keys.server.spki, keys.identity) = (server.public_key().spki(), Some(ours));
    let bytes = keys.encode().unwrap().to_vec();
    assert!(Config::from_keys(&[&bytes[..], &[0xFF; 100]].concat()).is_ok());

    let refusal = |bytes: &[u8]| Config::from_keys(bytes).err();
    assert_eq!([refusal(&[0xFF; 4096]), refusal(&[0; 4096])], [Some(Error::NoKeys); 2]);
    for at in 11..bytes.len() {
        assert_eq!(refusal(&bytes[..at]), Some(Error::DamagedKeys));
        let mut changed = bytes.clone();
        changed[at] ^= 1 << (at % 8);
        let expected = if at == 11 { Error::NewerKeys } else { Error::DamagedKeys };
        assert_eq!(refusal(&changed), Some(expected), "{at}");
    }
}

#[test]
fn the_checksum_is_adler_32() {
    for (filling, len) in [(0xFF, 65_535), (0xFF, 4096), (0, 9), (0x77, 20_001)] {
        let (table, mut keys) = (vec![filling; len], Keys::default());
        keys.server.table = &table;
        let bytes = keys.encode().unwrap();
        let (covered, checksum) = bytes.split_last_chunk().unwrap();
        let (low, high) = covered.iter().fold((1, 0), |(low, high), byte| {
            let low = (low + u32::from(*byte)) % 65_521;
            (low, (high + low) % 65_521)
        });
        assert_eq!(u32::from_le_bytes(*checksum), high << 16 | low);
    }
}

#[test]
fn what_is_remembered_has_a_fixed_form() {
    let server = issue("ML-KEM-512", Usage::Server);
    let tag = &server.public_key().key()[794..];
    assert_eq!(pinning(&server).remembered()[..], [&[1, 0], tag].concat());
}
