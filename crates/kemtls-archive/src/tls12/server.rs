//! The server's states, up to the client's key exchange.

use kemtls_crypto::SystemRandom;
use kemtls_pki::Identity;
use kemtls_traits::{EphemeralKey, Kem, KeyRef, SecretBytes};

use super::{
    Error, Suite,
    keys::{self, CLIENT_FINISHED, Hellos, Master},
    record::Records,
    wire::{self, Reader, extension, field},
};
use crate::rows::KYBER_512;

/// A cipher suite's number that stands for an empty `renegotiation_info` (RFC 5746).
const RENEGOTIATION_SIGNAL: [u8; 2] = [0, 0xFF];

pub(super) enum State {
    AwaitHello {
        suite: Suite,
        identity: Identity,
    },
    /// Each key, with the width of its answer's length.
    AwaitKeyExchange {
        hellos: Hellos,
        keys: Vec<(Box<dyn EphemeralKey>, usize)>,
    },
}

impl State {
    pub(super) fn receive(
        self,
        message: &[u8],
        records: &mut Records,
    ) -> Result<super::State, Error> {
        match self {
            Self::AwaitHello { suite, identity } => {
                let hellos =
                    answer_hello(suite, Reader::body(message, wire::CLIENT_HELLO)?, records)?;
                send_keys(hellos, &identity, records).map(super::State::Server)
            }
            Self::AwaitKeyExchange { hellos, keys } => {
                let whole = Reader::body(message, wire::CLIENT_KEY_EXCHANGE)?;
                let (mut body, mut premaster) = (whole, SecretBytes::zeroed(0));
                for (key, width) in keys {
                    premaster =
                        SecretBytes::concat(&[&premaster, &key.decapsulate(body.field(width)?.0)?]);
                }
                body.end()?;
                let master = Master::new(hellos, &premaster, whole.0, false, records)?;
                let expected = master.verify_data(CLIENT_FINISHED, records);
                Ok(super::State::AwaitFinished { expected, answer: Some(master) })
            }
        }
    }
}

fn answer_hello(
    suite: Suite,
    mut body: Reader<'_>,
    records: &mut Records,
) -> Result<Hellos, Error> {
    body.expect(&wire::VERSION, "the client does not speak TLS 1.2")?;
    let hellos = Hellos { suite, client: body.array()?, server: keys::random()? };
    let (_session, suites, _compression) = (body.field(1)?, body.field(2)?, body.field(1)?);
    let extensions = body.field(2)?;
    let offers = |kind, number| {
        let list = extensions.extension(kind).and_then(|mut body| body.field(2).ok());
        list.is_some_and(|list| list.lists(number))
    };
    if !(suites.lists(suite.code().to_be_bytes())
        && offers(wire::SUPPORTED_GROUPS, wire::P256)
        && offers(wire::SIGNATURE_ALGORITHMS, wire::RSA_PSS_SHA256)
        && (suite == Suite::Classical || offers(wire::KEMS, wire::KYBER_512)))
    {
        return Err(Error(format!("the client does not offer {suite} with P-256 and RSA-PSS")));
    }

    let mut ours = Vec::new();
    if suites.lists(RENEGOTIATION_SIGNAL)
        || extensions.extension(wire::RENEGOTIATION_INFO).is_some()
    {
        ours = field(2, &extension(wire::RENEGOTIATION_INFO, &[0]));
    }
    let (no_session, code) = (field(1, &[]), suite.code().to_be_bytes());
    let hello = [&wire::VERSION[..], &hellos.server, &no_session, &code, &[0], &ours];
    records.send_message(wire::SERVER_HELLO, &hello)?;
    Ok(hellos)
}

fn send_keys(hellos: Hellos, identity: &Identity, records: &mut Records) -> Result<State, Error> {
    let chain: Vec<u8> = identity.chain().certificates().flat_map(|der| field(3, der)).collect();
    records.send_message(wire::CERTIFICATE, &[&field(3, &chain)])?;

    let (mut parameters, mut keys) = (vec![wire::NAMED_CURVE], Vec::new());
    let mut add = |number: [u8; 2], kem: &'static dyn Kem, width| {
        let mut share = vec![0; kem.sizes().public_key];
        keys.push((kem.ephemeral(&mut SystemRandom, &mut share)?, width));
        parameters.extend(number.into_iter().chain(field(width, &share)));
        Ok::<_, Error>(())
    };
    add(wire::P256, keys::curve()?, 1)?;
    if hellos.suite == Suite::Hybrid {
        add(wire::KYBER_512, KYBER_512, 2)?;
    }

    let code = u16::from_be_bytes(wire::RSA_PSS_SHA256);
    let signer = match identity.key().as_key_ref() {
        KeyRef::Signing(row, key) => {
            row.schemes.iter().find(|scheme| scheme.code == code).zip(Some(key))
        }
        KeyRef::Kem(..) => None,
    };
    let (scheme, key) = signer.ok_or("the server's key must be RSA")?;
    let signed = [&hellos.client[..], &hellos.server, &parameters].concat();
    let signature = field(2, &key.sign(scheme, &signed, &mut SystemRandom)?);
    records.send_message(
        wire::SERVER_KEY_EXCHANGE,
        &[&parameters, &wire::RSA_PSS_SHA256, &signature],
    )?;
    records.send_message(wire::SERVER_HELLO_DONE, &[])?;
    Ok(State::AwaitKeyExchange { hellos, keys })
}
