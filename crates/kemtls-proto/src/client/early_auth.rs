//! The early Certificate, whole or named, and the extensions that announce it.

use alloc::boxed::Box;

use kemtls_traits::KeyAlgorithm;

use super::{ClientContext, EarlyCertificate};
use crate::{
    Credential, Error,
    authentication::{Choice, choose_kem},
    codec::Writer,
    message::{extension, hash_certificate},
};

/// The credential whose Certificate follows the hello.
pub(super) struct EarlyAuth {
    pub(super) ours: Choice,
    /// The scheme of its key and the short form of its Certificate, if we name it.
    named: Option<Box<(u16, [u8; 37])>>,
}

impl EarlyAuth {
    pub(super) fn choose<C: ClientContext>(context: &C) -> Result<Option<Self>, Error> {
        if context.credentials().is_empty() {
            return Ok(None);
        }
        let (index, hash) = match context.early_certificate() {
            Some(EarlyCertificate::Whole(index)) => (index, None),
            Some(EarlyCertificate::Kept(index, hash)) => (index, Some(hash)),
            None => {
                return Ok(choose_kem(context.credentials()).map(|ours| Self { ours, named: None }));
            }
        };
        let ours = Choice::kem(index);
        let KeyAlgorithm::Kem(row) = ours.credential(context)?.key().algorithm() else {
            return Err(Error::Misuse("early_auth needs a KEM key"));
        };
        let hash = hash.filter(|_| context.settings().kept_certificate);
        Ok(Some(Self {
            ours,
            named: hash.map(|hash| Box::new((row.scheme, hash_certificate(&hash)))),
        }))
    }

    pub(super) fn is_named(&self) -> bool {
        self.named.is_some()
    }

    /// The message, as it is sent and as it enters the transcript.
    pub(super) fn certificate<'a, C: ClientContext>(
        &'a self,
        context: &'a C,
    ) -> Result<&'a [u8], Error> {
        match &self.named {
            Some(named) => Ok(&named.1),
            None => Ok(self.ours.credential(context)?.certificate_message()),
        }
    }
}

/// Whether our hello has `kept_certificate`, in either form.
pub(super) fn asks_to_keep<C: ClientContext>(context: &C) -> bool {
    context.settings().kept_certificate
        && context.credentials().iter().any(|ours| ours.key().is_kem())
}

/// Writes `early_auth` (AuthKEM-PSK, section 4.2.2) and `kept_certificate`, where they apply.
pub(super) fn write<C: ClientContext>(w: &mut Writer, context: &C, early: Option<&EarlyAuth>) {
    if early.is_some() {
        w.extension(extension::EARLY_AUTH, |_| ());
    }
    if asks_to_keep(context) {
        w.extension(extension::KEPT_CERTIFICATE, |w| {
            if let Some(EarlyAuth { named: Some(named), .. }) = early {
                w.u16(named.0);
            }
        });
    }
}
