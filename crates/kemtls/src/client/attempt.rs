//! The dials of one connection, each of which offers less than the one before.

use crate::Negotiated;

/// What a handshake may rely on of what the client remembers.
#[derive(Clone, Copy)]
pub(crate) struct Attempt {
    /// It may name a kept certificate. That fails if the server has lost it.
    pub(super) may_name: bool,
    /// It may offer a cached key or chain.
    pub(super) uses_cache: bool,
    /// An earlier dial named our certificate in vain.
    has_named: bool,
}

impl Attempt {
    /// A handshake that no other can follow.
    pub(crate) const ONLY: Self = Self { may_name: false, uses_cache: true, has_named: false };
    /// The first handshake of a caller that can dial again.
    pub(crate) const FIRST: Self = Self { may_name: true, ..Self::ONLY };

    pub(super) fn with_whole_chain(self) -> Self {
        Self { may_name: false, has_named: true, ..self }
    }

    pub(super) fn without_cache(self, has_named: bool) -> Self {
        Self { may_name: false, uses_cache: false, has_named: self.has_named || has_named }
    }

    /// Adds the fall-backs of earlier dials to what this one agreed.
    pub(crate) fn report(self, mut negotiated: Negotiated) -> Negotiated {
        negotiated.stored_key_declined |= !self.uses_cache;
        negotiated.kept_certificate_declined |= self.has_named;
        negotiated
    }
}
