//! What the runner expects a finished handshake to report.

use anyhow::{Context, Result, ensure};
use kemtls::{Negotiated, Peer, PublicKey, algorithms::KeyAlgorithm, pki::Chain};

use super::{config, flags::Flags};

pub(super) fn negotiated(flags: &Flags, agreed: &Negotiated) -> Result<()> {
    let resumes = flags.resuming && !flags.has("-expect-session-miss");
    ensure!(agreed.resumed == resumes, "resumed: {}", agreed.resumed);
    ensure!(agreed.hello_retry || !flags.has("-expect-hrr"), "there was no retry");
    ensure!(!agreed.hello_retry || !flags.has("-expect-no-hrr"), "there was a retry");
    let group = flags.number("-expect-curve-id")?;
    ensure!(group.is_none_or(|code: u16| code == agreed.group.code), "group: {:?}", agreed.group);

    // The first is for a machine with AES instructions, the second for one without.
    let suites = ["-expect-cipher-aes", "-expect-cipher-no-aes", "-expect-cipher"];
    let suites = suites.map(|flag| flags.number::<u16>(flag)).into_iter();
    let suites: Vec<_> = suites.filter_map(Result::transpose).collect::<Result<_>>()?;
    let suite = agreed.cipher_suite;
    ensure!(suites.is_empty() || suites.contains(&suite.code), "cipher suite: {suite:?}");

    let alpn = flags.text("-expect-alpn").or(flags.text("-select-alpn")).map(str::as_bytes);
    ensure!(alpn.is_none() || alpn == agreed.alpn.as_deref(), "ALPN: {:?}", agreed.alpn);
    let name = agreed.server_name.as_deref();
    if flags.has("-expect-server-name") || flags.has("-expect-no-server-name") {
        ensure!(name == flags.text("-expect-server-name"), "server name: {name:?}");
    }

    // The runner compares the chain itself.
    if let Some(index) = flags.number::<isize>("-expect-selected-credential")? {
        let identities = config::identities(flags)?;
        let expected = usize::try_from(index).map_or(identities.last(), |at| identities.get(at));
        let ours = if flags.has("-server") { Some(agreed.server_auth) } else { agreed.client_auth };
        let ours = ours.map(|ours| ours.algorithm);
        ensure!(ours == expected.map(|identity| identity.key().algorithm()), "our key: {ours:?}");
    }
    Ok(())
}

pub(super) fn peer(flags: &Flags, agreed: &Negotiated, peer: Option<&Peer>) -> Result<()> {
    ensure!(peer.is_none() || !flags.has("-expect-no-peer-cert"), "there is a peer");
    // We report the key's algorithm, and not the scheme.
    if let Some(code) = flags.number::<u16>("-expect-peer-signature-algorithm")? {
        let theirs =
            if flags.has("-server") { agreed.client_auth } else { Some(agreed.server_auth) };
        let theirs = theirs.context("there is no peer")?.algorithm;
        let fits = matches!(theirs, KeyAlgorithm::Signature(row)
            if row.schemes.iter().any(|scheme| scheme.code == code && scheme.signs_handshakes));
        ensure!(fits, "the peer's key: {theirs}");
    }
    if let Some(file) = flags.text("-expect-peer-cert-file") {
        let (peer, expected) = (peer.context("there is no peer")?, Chain::load(file)?);
        ensure!(peer.fingerprint() == PublicKey::load(file)?.fingerprint(), "another peer");
        // A ticket does not keep a client's chain.
        let same = |chain: &Chain| chain.certificates().eq(expected.certificates());
        ensure!(peer.chain().map_or(agreed.resumed, same), "another chain");
    }
    Ok(())
}
