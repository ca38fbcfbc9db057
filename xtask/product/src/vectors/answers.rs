//! HQC's and BIKE's known answers, for a kernel that runs elsewhere.

use std::cell::RefCell;

use anyhow::Result;
use kemtls_codes::Kem;
use kemtls_util::text::hex;

use super::{
    bike, hqc,
    kat::{Make, Record},
};

/// One known answer, with every field in hexadecimal.
pub(crate) struct Answer {
    pub(crate) seed: String,
    pub(crate) randomness: String,
    pub(crate) pk: String,
    pub(crate) ct: String,
    pub(crate) ss: String,
}

/// Each KEM's name and its 100 answers. Only their digest is published, so they are made here and
/// held against that.
pub(crate) fn code_answers() -> Result<Vec<(&'static str, Vec<Answer>)>> {
    let mut all = Vec::new();
    for (name, kem) in hqc::LEVELS {
        all.push((name, recorded(kem, |make| hqc::check_all(name, kem, make))?));
    }
    for (name, kem, shape) in bike::LEVELS {
        all.push((name, recorded(kem, |make| bike::check_all(name, shape, make))?));
    }
    Ok(all)
}

fn recorded(kem: Kem, check: impl FnOnce(Make) -> Result<()>) -> Result<Vec<Answer>> {
    let answers = RefCell::new(Vec::new());
    check(&|seed, randomness| {
        let record = Record::of_code(kem, seed, randomness)?;
        let [seed, randomness, pk, ct, ss] =
            [seed, randomness, &record.pk, &record.ct, &record.ss].map(hex);
        answers.borrow_mut().push(Answer { seed, randomness, pk, ct, ss });
        Ok(record)
    })?;
    Ok(answers.into_inner())
}
