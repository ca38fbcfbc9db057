//! The EncryptedExtensions message, which follows the ServerHello in every flow.

use super::{ClientContext, early_auth::asks_to_keep};
use crate::{
    Error, Misbehaviour,
    message::{CACHED_CERTIFICATE, Extensions, Message, extension, kind},
    record::SizeLimit,
    state::{Cx, Handshake},
};

/// What the hello offered under `cached_info`, and whether this flow has a Certificate to omit.
#[derive(Clone, Copy)]
pub(super) enum CachedInfo {
    NotOffered,
    Moot,
    Offered,
}

impl CachedInfo {
    pub(super) fn without_certificate(offered: bool) -> Self {
        if offered { Self::Moot } else { Self::NotOffered }
    }
}

/// Takes EncryptedExtensions (RFC 8446, section 4.3.1), and tells whether the server will send
/// its chain's hash instead of the chain.
pub(super) fn receive<C: ClientContext>(
    cx: &mut Cx<'_, C>,
    handshake: &mut Handshake,
    message: Message<'_>,
    cached_info: CachedInfo,
) -> Result<bool, Error> {
    let context = cx.context;
    let extensions = Extensions::read_last(message.expect(kind::ENCRYPTED_EXTENSIONS)?)?;
    if extensions.has(extension::EARLY_DATA)
        || extensions.flag(extension::SERVER_NAME)? && context.server_name().is_none()
    {
        return Err(Extensions::unasked());
    }
    extensions.allow_only(&[
        extension::SERVER_NAME,
        extension::SUPPORTED_GROUPS,
        extension::ALPN,
        extension::CACHED_INFO,
        extension::RECORD_SIZE_LIMIT,
        extension::KEPT_CERTIFICATE,
    ])?;

    handshake.parameters.keeps_certificate = extensions.flag(extension::KEPT_CERTIFICATE)?;
    if handshake.parameters.keeps_certificate && !asks_to_keep(context) {
        return Err(Extensions::unasked());
    }

    if let Some(theirs) = SizeLimit::read(extensions)? {
        context.settings().max_incoming_fragment.ok_or(Extensions::unasked())?;
        cx.limit_records(theirs);
    }

    if let Some(body) = extensions.get(extension::ALPN) {
        let offered = &context.settings().alpn;
        if offered.is_empty() {
            return Err(Extensions::unasked());
        }
        let chosen = body.only_field(2)?.only_field(1)?.rest();
        if !offered.iter().any(|protocol| protocol == chosen) {
            return Err(Misbehaviour::AlpnNotOffered.into());
        }
        handshake.parameters.alpn = Some(chosen.into());
    }
    handshake.transcript.add(message.raw);

    match (extensions.get(extension::CACHED_INFO), cached_info) {
        (None, _) => Ok(false),
        (Some(_), CachedInfo::NotOffered) => Err(Extensions::unasked()),
        (Some(body), CachedInfo::Offered) if body.only_field(2)?.rest() == [CACHED_CERTIFICATE] => {
            Ok(true)
        }
        (Some(_), _) => Err(Misbehaviour::InvalidCachedInfo.into()),
    }
}
