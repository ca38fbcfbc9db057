//! What a ticket holds.

use std::time::{Duration, SystemTime};

use kemtls_pki::CertificateId;
use kemtls_proto::{Authentication, Peer as _};
use kemtls_traits::{Algorithms, SecretBytes};

use crate::{Peer, peer::Remembered};

/// A client with more names than fit gets no ticket.
const MAX_NAMES_LEN: usize = 1024;

/// The content is `u16<session>`, and then for a client its fingerprint, expiry and strength, the
/// number and ids of its certificates, and lines of text: its algorithm, and each name. A
/// client without names may have a tab and its common name after the algorithm.
///
/// A client that the program's own verifier approved has no expiry, and gets `None`.
pub(super) fn encode(session: &[u8], client: Option<&Peer>) -> Option<SecretBytes> {
    let mut summary = Vec::new();
    if let Some(client) = client {
        let Authentication { algorithm, post_quantum, .. } = client.authentication();
        let not_after = client.not_after()?.duration_since(SystemTime::UNIX_EPOCH).ok()?;
        let names = client.names().iter().map(String::as_str);
        let common_name = client.common_name().map(|name| format!("\t{name}")).unwrap_or_default();
        let first_line = format!("{}{common_name}", algorithm.info().name);
        let text = [first_line.as_str()].into_iter().chain(names).collect::<Vec<_>>().join("\n");
        if text.len() > MAX_NAMES_LEN || text.split('\n').count() != 1 + client.names().len() {
            return None;
        }
        summary.extend(client.fingerprint());
        summary.extend(not_after.as_secs().to_be_bytes());
        summary.push(post_quantum.into());
        summary.push(client.path().len().try_into().ok()?);
        summary.extend(client.path().iter().flat_map(|id| id.to_bytes()));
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
    let (&[post_quantum, certificates], rest) = rest.split_first_chunk()?;
    let (path, text) = rest.split_at_checked(32 * usize::from(certificates))?;
    let mut lines = str::from_utf8(text).ok()?.split('\n');
    let mut first_line = lines.next()?.splitn(2, '\t');
    let name = first_line.next()?;
    let algorithm = algorithms.key_algorithms().find(|algorithm| algorithm.info().name == name)?;
    let client = Remembered {
        authentication: Authentication::new(algorithm, post_quantum == 1),
        fingerprint: *fingerprint,
        names: lines.map(Into::into).collect(),
        common_name: first_line.next().map(Into::into),
        path: path.as_chunks().0.iter().copied().map(CertificateId::from_bytes).collect(),
        not_after: SystemTime::UNIX_EPOCH
            .checked_add(Duration::from_secs(u64::from_be_bytes(*not_after)))?,
    };
    Some((session.into(), Some(Peer::remembered(client))))
}
