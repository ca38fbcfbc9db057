//! How wide text is. Each text is then held to this width, so that labels stay apart in any font.

use crate::view::plain;

/// Helvetica's and Arial's advances from space to `~`, in thousandths of the size.
const ASCII: [u16; 95] = [
    278, 278, 355, 556, 556, 889, 667, 191, 333, 333, 389, 584, 278, 333, 278, 278, 556, 556, 556,
    556, 556, 556, 556, 556, 556, 556, 278, 278, 584, 584, 584, 556, 1015, 667, 667, 722, 722, 667,
    611, 778, 722, 278, 500, 667, 556, 833, 722, 778, 667, 778, 722, 667, 611, 722, 667, 944, 667,
    667, 611, 278, 278, 278, 469, 556, 333, 556, 556, 500, 556, 556, 278, 556, 556, 222, 222, 500,
    222, 833, 556, 556, 556, 556, 333, 500, 278, 556, 500, 722, 500, 500, 500, 334, 260, 334, 584,
];

/// The kinds of text in a chart. `paint.rs` gives each class the same size.
#[derive(Clone, Copy)]
pub(super) enum Font {
    Title,
    Heading,
    Label,
    Note,
}

impl Font {
    pub(super) fn class(self) -> &'static str {
        match self {
            Self::Title => "title",
            Self::Heading => "heading",
            Self::Label => "label",
            Self::Note => "note",
        }
    }

    pub(super) fn width(self, text: &str) -> f64 {
        const BOLD: f64 = 1.07;
        let size = match self {
            Self::Title => 16.0 * BOLD,
            Self::Heading => 12.0 * BOLD,
            Self::Label | Self::Note => 12.0,
        };
        let advance = |c: char| match ASCII.get((c as usize).wrapping_sub(0x20)) {
            Some(&advance) => advance,
            None if c == '…' || c >= '\u{2e80}' => 1000,
            None => 570,
        };
        text.chars().map(|c| f64::from(advance(c))).sum::<f64>() * size / 1000.0
    }

    /// The text on one line, cut short with an ellipsis if it is wider than `room`.
    pub(super) fn fit(self, text: &str, room: f64) -> String {
        let text = plain(text).split_whitespace().collect::<Vec<_>>().join(" ");
        if self.width(&text) <= room {
            return text;
        }
        let mut used = self.width("…");
        let kept = text.chars().take_while(|c| {
            used += self.width(c.encode_utf8(&mut [0; 4]));
            used <= room
        });
        kept.chain(['…']).collect()
    }
}
