//! When a client names the certificate that its server has promised to keep.

/// How many handshakes send the whole chain once naming it has failed twice in a row. The server's
/// store may be too small, or a balancer may have sent the chain to only some of the replicas.
const PAUSE: u8 = 16;

#[derive(Clone, Copy)]
pub(super) struct Kept {
    /// The place of the credential among ours.
    pub(super) credential: usize,
    /// How many handshakes must send the chain before the next one names it.
    sends_due: u8,
    /// The last handshake that named it has failed.
    has_missed: bool,
}

impl Kept {
    pub(super) fn new(credential: usize) -> Self {
        Self { credential, sends_due: 0, has_missed: false }
    }

    pub(super) fn may_be_named(self) -> bool {
        self.sends_due == 0
    }

    /// A handshake that named it has failed. Those that fail together count once.
    pub(super) fn doubt(&mut self) {
        if self.may_be_named() {
            self.sends_due = if self.has_missed { PAUSE } else { 1 };
            self.has_missed = true;
        }
    }

    pub(super) fn succeed(&mut self, was_named: bool) {
        if was_named {
            self.has_missed = false;
        } else {
            self.sends_due = self.sends_due.saturating_sub(1);
        }
    }
}
