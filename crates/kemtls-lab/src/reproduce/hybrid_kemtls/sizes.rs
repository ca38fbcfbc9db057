//! Our sizes beside the study's, and why they differ.

use super::published::Algorithm;
use crate::{
    algorithms::Row,
    view::{Table, cells},
};

struct Size<'a> {
    row: &'a Row,
    item: &'static str,
    ours: usize,
    theirs: usize,
    /// The row is the revision that the study ran.
    is_original: bool,
    known_cause: Option<&'static str>,
}

impl Size<'_> {
    fn verdict(&self) -> &'static str {
        let is_one_less = self.theirs.checked_sub(self.ours) == Some(1);
        match self.known_cause {
            _ if self.ours == self.theirs => "the same",
            _ if !self.is_original => "another revision",
            Some(cause) if is_one_less => cause,
            _ => "differs, for no known reason",
        }
    }
}

fn sizes(measured: &[Row]) -> Vec<Size<'_>> {
    let mut sizes = Vec::new();
    for row in measured {
        let Some(study) = Algorithm::behind(&row.name) else { continue };
        let output = row.ciphertext_bytes.map(|bytes| ("ciphertext", bytes));
        let output = output.or(row.signature_bytes.map(|bytes| ("signature", bytes)));
        let ours = [("public key", row.public_key_bytes)].into_iter().chain(output);
        for (((item, ours), theirs), known_cause) in ours.zip(study.bytes).zip(study.spare_byte) {
            let is_original = study.name(true) == row.name;
            sizes.push(Size { row, item, ours, theirs, is_original, known_cause });
        }
    }
    sizes
}

pub(super) fn finding(measured: &[Row]) -> String {
    let sizes = sizes(measured);
    let same = sizes.iter().filter(|size| size.ours == size.theirs).count();
    let revisions = if sizes.iter().all(|size| size.is_original) {
        "This run has the study's own HQC and Dilithium, but our way of joining a hybrid's secrets."
    } else {
        "This run has today's HQC, and ML-DSA for Dilithium; --original has the study's own."
    };
    format!("{revisions} {same} of its {} sizes are the study's.", sizes.len())
}

pub(super) fn table(measured: &[Row]) -> Table {
    let mut table = Table::new("study-sizes", "Sizes: ours, then the study's")
        .key("Algorithm")
        .key("Item")
        .number("Size", "bytes")
        .number("Size, study", "bytes")
        .text("Verdict");
    for size @ Size { row, item, ours, theirs, .. } in sizes(measured) {
        table.row([row.algorithm_status()], cells![&row.name, item, ours, theirs, size.verdict()]);
    }
    table
}
