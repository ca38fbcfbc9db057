//! KEMs in other programs, as subjects of `algorithms`.

use std::{cell::RefCell, rc::Rc};

use anyhow::Result;
use kemtls_external::{Description, Op, Program};
use kemtls_traits::Info;

use super::{Row, Subject};
use crate::{
    external::{self, HOW_TO_GET},
    timing::Operation,
};

#[derive(Debug)]
pub(crate) struct External {
    pub(super) info: Info,
    pub(super) program: Program,
    pub(super) description: Description,
}

impl PartialEq for External {
    fn eq(&self, other: &Self) -> bool {
        self.program.path() == other.program.path() && self.description == other.description
    }
}

impl External {
    /// The subject is leaked, so that it lives as long as the rows of a table do.
    fn subject(name: String, program: &Program, description: &Description) -> Subject {
        let Description { family, level, status, .. } = *description;
        let mut info = Info::new(name.leak(), family, level, status);
        if !description.revision.is_empty() {
            info = info.with_revision(description.revision.clone().leak());
        }
        let (program, description) = (program.clone(), description.clone());
        Subject::External(Box::leak(Box::new(Self { info, program, description })))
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
        Ok(Op::ALL.map(|op| {
            let session = session.clone();
            Operation::Elsewhere(Box::new(move |count| session.borrow_mut().time(op, count)))
        }))
    }
}

pub(super) fn of(program: &Program) -> Result<Vec<Subject>> {
    let kems = program.kems()?.into_iter();
    Ok(kems.map(|kem| External::subject(kem.name.clone(), program, &kem)).collect())
}

/// What the programs in the lab's folder offer.
#[derive(Default)]
pub(crate) struct Installed {
    pub(crate) subjects: Vec<Subject>,
    /// A warning for each program that cannot be used.
    pub(super) failures: Vec<String>,
    /// The families that `cargo xtask external-kems` would add.
    missing: Vec<&'static str>,
}

impl Installed {
    /// Starts each program, to read its greeting.
    pub(crate) fn find() -> Self {
        let (programs, missing) = match external::installed() {
            Ok(found) => found,
            Err(error) => return Self { failures: vec![format!("{error:#}")], ..Self::default() },
        };
        let mut installed = Self { missing, ..Self::default() };
        for program in &programs {
            match of(program) {
                Ok(kems) => installed.subjects.extend(kems),
                Err(error) => installed.failures.push(format!("a program is left out: {error:#}")),
            }
        }
        installed
    }

    /// The failures, and then how to get the families that are missing.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let missing = (!self.missing.is_empty())
            .then(|| format!("not measured: {}. {HOW_TO_GET}", self.missing.join(", ")));
        self.failures.iter().cloned().chain(missing).collect()
    }
}
