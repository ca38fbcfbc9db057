//! What a ticket holds, and the keys that seal it.
//!
//! A ticket is `version | period | salt | AES-256-GCM(content)`, under a key of its own:
//! HMAC-SHA-256 of the three fields before it, keyed by a random secret of its period. A secret
//! is forgotten once no ticket under it can be valid.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, SystemTime},
};

use kemtls_crypto::SystemRandom;
use kemtls_proto::{Authentication, Peer as _};
use kemtls_traits::{AeadKey, Algorithms, HmacKey, Random, SecretBytes, TAG_LEN};

use crate::{ALGORITHMS, Peer, builder::lock, peer::Remembered};

const VERSION: u8 = 1;
const HEADER_LEN: usize = 1 + 4 + 16;
const AES_256_GCM: u16 = 0x1302;
/// Every key seals one ticket.
const NONCE: [u8; 12] = [0; 12];
/// A client with more names than fit gets no ticket.
const MAX_NAMES_LEN: usize = 1024;

pub(super) struct TicketKeys {
    period: Duration,
    secrets: Mutex<Vec<(u32, Arc<dyn HmacKey>)>>,
}

impl TicketKeys {
    pub(super) fn new(session_lifetime: Duration) -> Self {
        Self { period: session_lifetime, secrets: Mutex::default() }
    }

    pub(super) fn seal(&self, now: Duration, content: &[u8]) -> Option<Vec<u8>> {
        let period = self.period_at(now);
        let mut salt = [0; 16];
        SystemRandom.fill(&mut salt).ok()?;
        let header = [&[VERSION], &period.to_be_bytes()[..], &salt].concat();
        let key = ticket_key(&*self.secret(period, period)?, &header)?;
        let mut sealed = SecretBytes::concat(&[content, &[0; TAG_LEN]]);
        key.seal(&NONCE, &[], &mut sealed).ok()?;
        Some([&header, &*sealed].concat())
    }

    pub(super) fn open(&self, now: Duration, ticket: &[u8]) -> Option<SecretBytes> {
        let (header, sealed) = ticket.split_at_checked(HEADER_LEN)?;
        let period = u32::from_be_bytes(*header.strip_prefix(&[VERSION])?.first_chunk()?);
        let key = ticket_key(&*self.secret(period, self.period_at(now))?, header)?;
        let mut content = SecretBytes::from(sealed);
        key.open(&NONCE, &[], &mut content).ok()?;
        content.get(..content.len().checked_sub(TAG_LEN)?).map(Into::into)
    }

    fn period_at(&self, now: Duration) -> u32 {
        (now.as_secs() / self.period.as_secs().max(1)) as u32
    }

    /// The secret of `period`. That of the current one is made when first wanted.
    fn secret(&self, period: u32, current: u32) -> Option<Arc<dyn HmacKey>> {
        let mut secrets = lock(&self.secrets);
        secrets.retain(|(made, _)| made.abs_diff(current) <= 1);
        if period == current && !secrets.iter().any(|(made, _)| *made == period) {
            let mut secret = SecretBytes::zeroed(32);
            SystemRandom.fill(&mut secret).ok()?;
            secrets.push((period, ALGORITHMS.sha256.hmac_key(&secret).into()));
        }
        secrets.iter().find(|(made, _)| *made == period).map(|(_, secret)| secret.clone())
    }
}

fn ticket_key(secret: &dyn HmacKey, header: &[u8]) -> Option<Box<dyn AeadKey>> {
    let suite = ALGORITHMS.cipher_suites.iter().find(|suite| suite.code == AES_256_GCM)?;
    suite.aead.key(&secret.sign(&[header])).ok()
}

/// `u16<session>`, then for a client its fingerprint, expiry and strength, and lines of text: its
/// algorithm, and each name.
pub(super) fn encode(session: &[u8], client: Option<&Peer>) -> Option<SecretBytes> {
    let mut summary = Vec::new();
    if let Some(client) = client {
        let Authentication { algorithm, post_quantum, .. } = client.authentication();
        let not_after = client.not_after()?.duration_since(SystemTime::UNIX_EPOCH).ok()?;
        let names = client.names().iter().map(String::as_str);
        let text = [algorithm.info().name].into_iter().chain(names).collect::<Vec<_>>().join("\n");
        if text.len() > MAX_NAMES_LEN || text.split('\n').count() != 1 + client.names().len() {
            return None;
        }
        summary.extend(client.fingerprint());
        summary.extend(not_after.as_secs().to_be_bytes());
        summary.push(post_quantum.into());
        summary.extend(text.bytes());
    }
    Some(SecretBytes::concat(&[
        &u16::try_from(session.len()).ok()?.to_be_bytes(),
        session,
        &summary,
    ]))
}

pub(super) fn decode(
    content: &[u8],
    algorithms: &Algorithms,
) -> Option<(SecretBytes, Option<Peer>)> {
    let (len, rest) = content.split_first_chunk()?;
    let (session, summary) = rest.split_at_checked(u16::from_be_bytes(*len).into())?;
    if summary.is_empty() {
        return Some((session.into(), None));
    }
    let (fingerprint, rest) = summary.split_first_chunk()?;
    let (not_after, rest) = rest.split_first_chunk()?;
    let (post_quantum, text) = rest.split_first()?;
    let mut lines = str::from_utf8(text).ok()?.split('\n');
    let name = lines.next()?;
    let algorithm = algorithms.key_algorithms().find(|algorithm| algorithm.info().name == name)?;
    let client = Remembered {
        authentication: Authentication::new(algorithm, *post_quantum == 1),
        fingerprint: *fingerprint,
        names: lines.map(Into::into).collect(),
        not_after: SystemTime::UNIX_EPOCH
            .checked_add(Duration::from_secs(u64::from_be_bytes(*not_after)))?,
    };
    Some((session.into(), Some(Peer::remembered(client))))
}
