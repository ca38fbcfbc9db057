//! Errors reach the caller as types, with their setting and their source.

use std::{error::Error as _, fs, io};

use kemtls::{
    ALGORITHMS, ConfigError, Error, Misbehaviour, Narrowing, ProtocolError, Requirement, Setting,
    TicketKeys, TicketKeysProblem,
    algorithms::{CipherSuite, Digest, Hash, HashState, HmacKey},
    pki::VerifyError,
};

use crate::kit::*;

#[test]
fn a_limit_is_named_by_its_setting_and_not_in_the_text() {
    let mut link = KEMTLS.link_with(|c| c.max_chain(1), |s| s);
    let error = link.run().client.failure();
    assert_eq!(error.setting(), Some(Setting::MaxChain));
    assert_eq!(error.to_string(), "the peer sent a chain of 2 certificates; the limit is 1");
}

#[test]
fn a_refused_chain_is_the_source_of_this_error_and_of_every_later_one() {
    let far = std::time::SystemTime::now() + std::time::Duration::from_secs(100 * 365 * 86_400);
    let mut link = KEMTLS.link_with(|c| c.clock(move || far), |s| s);
    let later = link.run().client.write(b"data").unwrap_err();
    for error in [link.client.failure(), &later] {
        let source = error.source().and_then(|source| source.downcast_ref());
        assert!(matches!(source, Some(VerifyError::Expired { .. })), "{error:?}");
    }
}

#[test]
fn misbehaviour_can_be_matched() {
    let mut link = KEMTLS.link();
    link.inject(&Item::new(Client, Epoch::Plain, HANDSHAKE, &[]));
    assert!(matches!(
        link.server.failure(),
        Error::Protocol(ProtocolError::Misbehaved {
            reason: Misbehaviour::EmptyHandshakeRecord,
            ..
        })
    ));
}

/// A hash with 64 bytes of output, which is more than a `Digest` holds.
struct Long;

impl Hash for Long {
    fn name(&self) -> &'static str {
        "long"
    }

    fn output_len(&self) -> usize {
        64
    }

    fn hash(&self, _: &[&[u8]]) -> Digest {
        Digest::new(&[1; 64])
    }

    fn start(&self) -> Box<dyn HashState> {
        ALGORITHMS.sha256.start()
    }

    fn hmac_key(&self, _: &[u8]) -> Box<dyn HmacKey> {
        Box::new(Long)
    }
}

impl HmacKey for Long {
    fn sign(&self, _: &[&[u8]]) -> Digest {
        Digest::new(&[1; 64])
    }
}

#[test]
fn a_hash_of_the_wrong_length_is_an_error_and_is_not_cut_to_fit() {
    let mut table = ALGORITHMS.clone();
    table.sha256 = &Long;
    assert_says(server(&KEM).algorithms(table).build().unwrap_err(), "does not give 32 bytes");

    let mut table = ALGORITHMS.clone();
    let suite = CipherSuite::new("long", 0x1301, &Long, table.cipher_suites[0].aead, 1 << 20);
    table.cipher_suites = vec![&*Box::leak(Box::new(suite))].into();
    let mut link = link(client(), server(&KEM).algorithms(table));
    let hello = link.client.take_output();
    link.server.receive(&hello);
    assert_says(link.server.failure(), "a hash has at most 48 bytes");
    assert!(Digest::try_from(&[0; 49][..]).is_err());
}

#[test]
fn a_conflict_of_settings_lists_its_reasons() {
    let builder = ClientConfig::builder().pin(SIGNING.public_key().clone());
    let error = builder.require(Requirement::Kemtls).build().unwrap_err();
    let Error::Config(ConfigError::PinNotOffered { reasons, .. }) = error else {
        panic!("{error}")
    };
    assert_eq!(reasons, [Narrowing::Required(Requirement::Kemtls)]);
}

#[test]
fn a_bad_file_is_told_by_type_and_keeps_the_systems_error() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("keys");
    fs::write(&file, "kemtls ticket keys 1\n\n12 zz\n").unwrap();
    let Err(Error::TicketKeys(error)) = TicketKeys::load(&file) else { panic!("it loaded") };
    assert_eq!((error.path(), error.problem()), (&*file, TicketKeysProblem::MalformedLine(3)));

    let builder = ClientConfig::builder().trust(CA.trust_store());
    let error = builder.cache_in_folder(file.join("below")).build().unwrap_err();
    let cause: &io::Error = error.source().unwrap().downcast_ref().unwrap();
    assert!(cause.raw_os_error().is_some());
}
