//! From the two exchanges to the record keys and the Finished messages.

use aws_lc_rs::{constant_time::verify_slices_are_equal, hmac};
use kemtls_crypto::{ALGORITHMS, SystemRandom};
use kemtls_traits::{Kem, Random as _, SecretBytes};

use super::{
    Error, Suite,
    record::{Key, Records},
    wire::{FINISHED, Random, Reader},
};

pub(super) const CLIENT_FINISHED: &[u8] = b"client finished";
pub(super) const SERVER_FINISHED: &[u8] = b"server finished";

/// What the hellos settled.
#[derive(Clone, Copy)]
pub(super) struct Hellos {
    pub(super) suite: Suite,
    pub(super) client: Random,
    pub(super) server: Random,
}

/// The master secret, and the key with which its holder will write.
pub(super) struct Master {
    secret: SecretBytes,
    write_key: Key,
}

pub(super) fn curve() -> Result<&'static dyn Kem, Error> {
    Ok(ALGORITHMS.group("P-256").map_err(|_| "P-256 is missing")?.kem)
}

pub(super) fn random() -> Result<Random, Error> {
    let mut random = Random::default();
    SystemRandom.fill(&mut random)?;
    Ok(random)
}

impl Master {
    /// Also tells `records` the peer's key. `key_exchange` is the body of the ClientKeyExchange.
    pub(super) fn new(
        Hellos { suite, client, server }: Hellos,
        premaster: &[u8],
        key_exchange: &[u8],
        is_client: bool,
        records: &mut Records,
    ) -> Result<Self, Error> {
        let secret = match suite {
            Suite::Classical => prf(premaster, &[b"master secret", &client, &server], 48),
            Suite::Hybrid => {
                prf(premaster, &[b"hybrid master secret", &client, &server, key_exchange], 48)
            }
        };
        let block = prf(&secret, &[b"key expansion", &server, &client], 2 * (32 + 4));
        let mut block = Reader(&block);
        let (client_key, server_key) = (block.take(32)?, block.take(32)?);
        let keys = (Key::new(client_key, block.array()?)?, Key::new(server_key, block.array()?)?);
        let (write_key, read_key) = if is_client { keys } else { (keys.1, keys.0) };
        records.expect_read_key(read_key);
        Ok(Self { secret, write_key })
    }

    pub(super) fn verify_data(&self, label: &[u8], records: &Records) -> Vec<u8> {
        verify_data(&self.secret, label, records)
    }

    /// Sends ChangeCipherSpec and Finished. Gives what a server's Finished would then hold.
    pub(super) fn send_finished(
        self,
        label: &[u8],
        records: &mut Records,
    ) -> Result<Vec<u8>, Error> {
        let ours = self.verify_data(label, records);
        records.change_write_key(self.write_key)?;
        records.send_message(FINISHED, &[&ours])?;
        Ok(verify_data(&self.secret, SERVER_FINISHED, records))
    }
}

/// Checks the peer's Finished. A server then sends its own.
pub(super) fn finish(
    message: &[u8],
    expected: &[u8],
    server: Option<Master>,
    records: &mut Records,
) -> Result<(), Error> {
    let received = Reader::body(message, FINISHED)?.0;
    verify_slices_are_equal(received, expected).map_err(|_| "the peer's Finished is wrong")?;
    server.map_or(Ok(()), |master| master.send_finished(SERVER_FINISHED, records).map(drop))
}

fn verify_data(master: &[u8], label: &[u8], records: &Records) -> Vec<u8> {
    prf(master, &[label, records.transcript_hash().as_ref()], 12).to_vec()
}

/// RFC 5246, section 5, with SHA-384.
fn prf(secret: &[u8], seed: &[&[u8]], len: usize) -> SecretBytes {
    let (key, seed) = (hmac::Key::new(hmac::HMAC_SHA384, secret), seed.concat());
    let (mut output, mut chain) = (SecretBytes::zeroed(len), hmac::sign(&key, &seed));
    for block in output.chunks_mut(48) {
        let bytes = hmac::sign(&key, &[chain.as_ref(), &seed].concat());
        block.iter_mut().zip(bytes.as_ref()).for_each(|(to, from)| *to = *from);
        chain = hmac::sign(&key, chain.as_ref());
    }
    output
}
