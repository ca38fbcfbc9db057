//! The client's states, up to its Finished.

use std::time::SystemTime;

use kemtls_crypto::SystemRandom;
use kemtls_pki::{PublicKey, Purpose, ServerName, TrustStore};
use kemtls_traits::{Kem, KeyAlgorithm, SecretBytes};

use super::{
    Error, Suite,
    keys::{self, CLIENT_FINISHED, Hellos, Master},
    record::Records,
    wire::{self, Random, Reader, extension, field},
};
use crate::rows::KYBER_512;

/// For the chain, RSA with PKCS#1 padding too.
const SIGNATURES: [[u8; 2]; 2] = [wire::RSA_PSS_SHA256, [4, 1]];

pub(super) enum Await {
    Hello { suite: Suite, random: Random, roots: TrustStore, name: ServerName },
    Certificate { hellos: Hellos, roots: TrustStore, name: ServerName },
    KeyExchange { hellos: Hellos, key: PublicKey },
    Done { hellos: Hellos, premaster: SecretBytes, key_exchange: Vec<u8> },
}

pub(super) fn start(
    suite: Suite,
    roots: &TrustStore,
    name: &ServerName,
    records: &mut Records,
) -> Result<Await, Error> {
    let signatures = SIGNATURES.concat();
    let mut extensions = vec![
        extension(wire::SUPPORTED_GROUPS, &field(2, &wire::P256)),
        extension(wire::POINT_FORMATS, &field(1, &[0])),
        extension(wire::SIGNATURE_ALGORITHMS, &field(2, &signatures)),
        extension(wire::RENEGOTIATION_INFO, &[0]),
    ];
    if let Some(host) = name.dns_name() {
        let entry = [&[0][..], &field(2, host.as_bytes())].concat();
        extensions.push(extension(wire::SERVER_NAME, &field(2, &entry)));
    }
    if suite == Suite::Hybrid {
        extensions.push(extension(wire::KEMS, &field(2, &wire::KYBER_512)));
    }
    let (random, suites) = (keys::random()?, field(2, &suite.code().to_be_bytes()));
    let (no_session, no_compression) = (field(1, &[]), field(1, &[0]));
    let extensions = field(2, &extensions.concat());
    let hello = [&wire::VERSION[..], &random, &no_session, &suites, &no_compression, &extensions];
    records.send_message(wire::CLIENT_HELLO, &hello)?;
    Ok(Await::Hello { suite, random, roots: roots.clone(), name: name.clone() })
}

impl Await {
    pub(super) fn receive(
        self,
        message: &[u8],
        records: &mut Records,
    ) -> Result<super::State, Error> {
        Ok(super::State::Client(match self {
            Self::Hello { suite, random, roots, name } => {
                let mut body = Reader::body(message, wire::SERVER_HELLO)?;
                body.expect(&wire::VERSION, "the server does not speak TLS 1.2")?;
                let hellos = Hellos { suite, client: random, server: body.array()? };
                body.field(1)?;
                body.expect(&suite.code().to_be_bytes(), "the server chose another suite")?;
                body.expect(&[0], "the server chose compression")?;
                Self::Certificate { hellos, roots, name }
            }
            Self::Certificate { hellos, roots, name } => {
                let (mut list, mut chain) =
                    (Reader::body(message, wire::CERTIFICATE)?.field(3)?, Vec::new());
                while !list.0.is_empty() {
                    chain.push(list.field(3)?.0);
                }
                let server = roots.verify(&chain, Purpose::Server(&name), SystemTime::now());
                let server = server.map_err(|error| Error(error.to_string()))?;
                Self::KeyExchange { hellos, key: server.public_key().clone() }
            }
            Self::KeyExchange { hellos, key } => answer_key_exchange(
                hellos,
                &key,
                Reader::body(message, wire::SERVER_KEY_EXCHANGE)?,
            )?,
            Self::Done { hellos, premaster, key_exchange } => {
                Reader::body(message, wire::SERVER_HELLO_DONE)?.end()?;
                records.send_message(wire::CLIENT_KEY_EXCHANGE, &[&key_exchange])?;
                let master = Master::new(hellos, &premaster, &key_exchange, true, records)?;
                let expected = master.send_finished(CLIENT_FINISHED, records)?;
                return Ok(super::State::AwaitFinished { expected, answer: None });
            }
        }))
    }
}

fn answer_key_exchange(hellos: Hellos, key: &PublicKey, whole: Reader<'_>) -> Result<Await, Error> {
    let mut body = whole;
    body.expect(
        &[&[wire::NAMED_CURVE][..], &wire::P256].concat(),
        "the server chose another curve",
    )?;
    let mut shares: Vec<(&dyn Kem, _, _)> = vec![(keys::curve()?, body.field(1)?, 1)];
    if hellos.suite == Suite::Hybrid {
        body.expect(&wire::KYBER_512, "the server chose another KEM")?;
        shares.push((KYBER_512, body.field(2)?, 2));
    }
    let parameters = { whole }.take(whole.0.len() - body.0.len())?;

    let (code, signature) = (u16::from_be_bytes(body.array()?), body.field(2)?.0);
    body.end()?;
    if !SIGNATURES.contains(&code.to_be_bytes()) {
        return Err("the server signed with a scheme that was not offered".into());
    }
    let scheme = match key.algorithm() {
        KeyAlgorithm::Signature(row) => row.schemes.iter().find(|scheme| scheme.code == code),
        KeyAlgorithm::Kem(_) => None,
    };
    let signed = [&hellos.client, &hellos.server, parameters].concat();
    let scheme = scheme.ok_or("the server's signature does not fit its key")?;
    scheme.verifier.verify(key.key(), &signed, signature)?;

    let (mut premaster, mut key_exchange) = (SecretBytes::zeroed(0), Vec::new());
    for (kem, share, width) in shares {
        let mut answer = vec![0; kem.sizes().ciphertext];
        let secret = kem.encapsulate(share.0, &mut SystemRandom, &mut answer)?;
        premaster = SecretBytes::concat(&[&premaster, &secret]);
        key_exchange.extend(field(width, &answer));
    }
    Ok(Await::Done { hellos, premaster, key_exchange })
}
