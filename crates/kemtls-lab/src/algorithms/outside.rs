//! KEMs in other programs, as subjects.

use std::{cell::RefCell, rc::Rc};

use anyhow::Result;
use kemtls_traits::{Family, Info, Status};

use super::{Row, Subject};
use crate::{
    external::{self, Description, HOW_TO_GET, Op, Program},
    timing::Operation,
};

#[derive(Debug)]
pub(crate) struct Outside {
    pub(super) info: Info,
    pub(super) program: Program,
    pub(super) description: Description,
}

impl PartialEq for Outside {
    fn eq(&self, other: &Self) -> bool {
        self.program == other.program && self.description == other.description
    }
}

impl Outside {
    /// It lives as long as the rows of a table do.
    fn subject(name: String, program: &Program, description: &Description) -> Subject {
        let families = [Family::Classical, Family::Hybrid];
        let family = families.into_iter().find(|family| family.to_string() == description.family);
        let statuses = [Status::Standard, Status::Withdrawn, Status::Broken];
        let status = statuses.into_iter().find(|status| status.to_string() == description.status);
        let (family, status) =
            (family.unwrap_or(Family::PostQuantum), status.unwrap_or(Status::Experimental));
        let mut info = Info::new(name.leak(), family, description.level, status);
        if !description.revision.is_empty() {
            info = info.with_revision(description.revision.clone().leak());
        }
        let (program, description) = (program.clone(), description.clone());
        Subject::Outside(Box::leak(Box::new(Self { info, program, description })))
    }

    /// The same, told apart from another KEM of its name.
    pub(super) fn named_after_its_program(&self) -> Subject {
        let name = format!("{} ({})", self.description.name, self.program);
        Self::subject(name, &self.program, &self.description)
    }

    /// Opening it checks its sizes and a round trip.
    pub(super) fn operations(&self, row: &mut Row) -> Result<[Operation; 3]> {
        let session = Rc::new(RefCell::new(self.program.open(&self.description)?));
        // It gets its key as bytes for each call, so it can keep no other form.
        row.private_key_stored_bytes = self.description.private_key;
        row.private_key_expanded_bytes = Some(self.description.private_key);
        Ok([Op::Keygen, Op::Encaps, Op::Decaps].map(|op| {
            let session = session.clone();
            Operation::Elsewhere(Box::new(move |count| session.borrow_mut().time(op, count)))
        }))
    }
}

pub(super) fn of(program: &Program) -> Result<Vec<Subject>> {
    let kems = program.kems()?.into_iter();
    Ok(kems.map(|kem| Outside::subject(kem.name.clone(), program, &kem)).collect())
}

/// The KEMs of the programs in the lab's folder, and a warning for what is missing or fails.
pub(crate) fn installed() -> (Vec<Subject>, Vec<String>) {
    let (programs, missing) = match external::known() {
        Ok(found) => found,
        Err(error) => return (Vec::new(), vec![format!("{error:#}")]),
    };
    let (mut subjects, mut warnings) = (Vec::new(), Vec::new());
    for program in &programs {
        match of(program) {
            Ok(kems) => subjects.extend(kems),
            Err(error) => warnings.push(format!("a program is left out: {error:#}")),
        }
    }
    if !missing.is_empty() {
        warnings.push(format!("not measured: {}. {HOW_TO_GET}", missing.join(", ")));
    }
    (subjects, warnings)
}
