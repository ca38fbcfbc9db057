//! Verifies the signatures that webpki asks about while it searches for a path.

use std::fmt;

use rustls_pki_types::{
    AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm, TrustAnchor,
};

use super::{IssuerMemory, adapter::Adapter, prepared_keys::PreparedKeys, stand_in::StandIn};

/// What one search knows beside the signatures themselves.
pub(super) struct SignatureChecker<'a> {
    pub(super) anchors: &'a [TrustAnchor<'a>],
    pub(super) root_keys: &'a PreparedKeys,
    /// A peer can tell from the time taken that its issuer is remembered, so a store has this only
    /// if it was asked to.
    pub(super) memory: Option<&'a IssuerMemory>,
    /// The chain without its leaf, whose signature is always verified.
    pub(super) intermediates: &'a [&'a [u8]],
    pub(super) stand_in: Option<&'a StandIn<'a>>,
}

impl<'a> SignatureChecker<'a> {
    pub(super) fn of(&'a self, adapter: &'a Adapter) -> Scheme<'a> {
        Scheme { adapter, checker: self }
    }
}

/// One signature scheme of a [`SignatureChecker`], in the shape that webpki takes.
pub(super) struct Scheme<'a> {
    adapter: &'a Adapter,
    checker: &'a SignatureChecker<'a>,
}

impl SignatureVerificationAlgorithm for Scheme<'_> {
    fn verify_signature(
        &self,
        public_key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        let SignatureChecker { anchors, root_keys, memory, intermediates, stand_in } =
            *self.checker;
        let Adapter { scheme, key: key_id, signature: signature_id } = *self.adapter;
        let message = stand_in.map_or(Some(message), |copy| copy.true_message(message));
        let message = message.ok_or(InvalidSignature)?;
        let verify = || {
            let is_root =
                anchors.iter().any(|root| root.subject_public_key_info.ends_with(public_key));
            match if is_root { Some(root_keys) } else { memory.map(|memory| &memory.keys) } {
                Some(keys) => keys.verify(scheme, public_key, message, signature),
                None => scheme.verifier.verify(public_key, message, signature),
            }
        };
        let is_on_intermediate =
            intermediates.iter().any(|der| der.as_ptr_range().contains(&message.as_ptr()));
        let outcome = match memory {
            Some(memory) if is_on_intermediate => {
                let parts = [key_id, signature_id, signature, public_key, message];
                memory.signatures.recall_or(parts, verify)
            }
            _ => verify(),
        };
        outcome.or(Err(InvalidSignature))
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        AlgorithmIdentifier::from_slice(self.adapter.key)
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        AlgorithmIdentifier::from_slice(self.adapter.signature)
    }
}

impl fmt::Debug for Scheme<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.adapter.fmt(f)
    }
}
