//! The parameter sets, with the specification's letters. None has padding bits.

pub(super) const SEED_LEN: usize = 32;
pub(super) const SECRET_LEN: usize = 32;
/// The column selection of every key in systematic form.
pub(super) const PIVOTS: [u8; 8] = 0xffff_ffff_u64.to_le_bytes();

#[derive(Clone, Copy)]
pub(super) enum Parameters {
    N3488,
    N4608,
    N6688,
}

impl Parameters {
    /// The field's degree.
    pub(super) fn m(self) -> usize {
        match self {
            Self::N3488 => 12,
            Self::N4608 | Self::N6688 => 13,
        }
    }

    /// The code's length.
    pub(super) fn n(self) -> usize {
        match self {
            Self::N3488 => 3488,
            Self::N4608 => 4608,
            Self::N6688 => 6688,
        }
    }

    /// The errors that it corrects.
    pub(super) fn t(self) -> usize {
        match self {
            Self::N3488 => 64,
            Self::N4608 => 96,
            Self::N6688 => 128,
        }
    }

    /// The field's size.
    pub(super) fn q(self) -> usize {
        1 << self.m()
    }

    pub(super) fn ciphertext_len(self) -> usize {
        self.m() * self.t() / 8
    }

    pub(super) fn public_key_len(self) -> usize {
        self.ciphertext_len() * (self.n() - self.m() * self.t())
    }

    pub(super) fn goppa_len(self) -> usize {
        2 * self.t()
    }

    pub(super) fn control_bits_len(self) -> usize {
        (2 * self.m() - 1) * self.q() / 16
    }

    pub(super) fn private_key_len(self) -> usize {
        SEED_LEN + PIVOTS.len() + self.goppa_len() + self.control_bits_len() + self.n() / 8
    }
}
