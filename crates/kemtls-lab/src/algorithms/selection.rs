//! Which algorithms a run measures.

use anyhow::Result;
use kemtls_archive::{CLASSIC_MCELIECE, RSA_3072};
use kemtls_traits::{Algorithms, UnknownAlgorithm};

use super::{
    Args, Subject,
    external::{self, Installed},
};
use crate::{
    external::{looks_installable, program},
    failure::usage,
    view::letters,
};

/// With warnings of what `--all` had to leave out.
pub(super) fn chosen(args: &Args, table: &Algorithms) -> Result<(Vec<Subject>, Vec<String>)> {
    let (mut subjects, mut warnings) = (Vec::new(), Vec::new());
    if args.all {
        let installed = Installed::find();
        warnings = installed.warnings();
        subjects.extend(in_the_table(table).chain(alone()).chain(installed.subjects));
    } else if args.alg.is_empty() && args.program.is_empty() {
        subjects.extend(
            in_the_table(table).filter(|subject| !kemtls_archive::contains(subject.info())),
        );
    }
    for path in &args.program {
        subjects.extend(external::of(&program(path)?)?);
    }
    for name in &args.alg {
        let named = match built_in(name, table) {
            Ok(named) => named,
            Err(_) if subjects.iter().any(|subject| is_called(subject, name)) => continue,
            Err(unknown) => vec![installed(name, unknown)?],
        };
        subjects.extend(named);
    }
    if !args.level.is_empty() {
        let asked = |subject: &Subject| args.level.contains(&subject.info().level);
        if !subjects.iter().any(asked) {
            return Err(usage("none of these algorithms is at a level that --level names"));
        }
        subjects.retain(|subject| asked(subject) || subject.is_classical());
    }
    Ok((subjects, warnings))
}

/// A name can be that of a group, of a certificate's key, and of a KEM in no handshake.
pub(crate) fn built_in(name: &str, table: &Algorithms) -> Result<Vec<Subject>, UnknownAlgorithm> {
    let alone = alone().find(|subject| is_called(subject, name));
    let group = table.group(name).map(Subject::Group);
    match (alone, table.key_algorithm(name).map(Subject::from), group) {
        (None, Err(as_key), Err(as_group)) => {
            let has_hint = |error: &UnknownAlgorithm| error.suggestion().is_some();
            Err(if has_hint(&as_key) || !has_hint(&as_group) { as_key } else { as_group })
        }
        (alone, key, group) => Ok(alone.into_iter().chain(group).chain(key).collect()),
    }
}

/// Each subject once and under a name of its own, and for the KEMs and the signatures a classical
/// one to compare with.
pub(super) fn completed(subjects: &[Subject], table: &Algorithms) -> Vec<Subject> {
    let mut all: Vec<Subject> = Vec::new();
    for subject in subjects {
        if !all.contains(subject) {
            all.push(*subject);
        }
    }
    for signs in [false, true] {
        let alike = |subject: &&Subject| matches!(subject, Subject::Signature(_)) == signs;
        if all.iter().any(|s| alike(&s)) && !all.iter().filter(alike).any(Subject::is_classical) {
            all.extend(in_the_table(table).find(|s| alike(&s) && s.is_classical()));
        }
    }
    let has_namesake = |subject: &Subject| {
        all.iter().any(|other| other != subject && is_called(other, subject.info().name))
    };
    let apart = all.iter().map(|subject| match subject {
        Subject::External(kem) if has_namesake(subject) => kem.named_after_its_program(),
        _ => *subject,
    });
    apart.collect()
}

fn installed(name: &str, unknown: UnknownAlgorithm) -> Result<Subject> {
    let installed = Installed::find();
    let found = installed.subjects.iter().copied().find(|subject| is_called(subject, name));
    let is_ours = looks_installable(name);
    // Any name may be that of a program that failed, but only ours come from the chore.
    let causes = if is_ours { installed.warnings() } else { installed.failures };
    let causes: String = causes.iter().map(|warning| format!("\n{warning}")).collect();
    found.ok_or_else(|| match is_ours {
        true => usage(format!("no installed program has a KEM named {name:?}{causes}")),
        false => usage(format!("{unknown}{causes}")),
    })
}

fn in_the_table(table: &Algorithms) -> impl Iterator<Item = Subject> {
    let groups = table.groups.iter().map(|&group| Subject::Group(group));
    groups.chain(table.key_algorithms().map(Subject::from))
}

fn alone() -> impl Iterator<Item = Subject> {
    [&RSA_3072].into_iter().chain(&CLASSIC_MCELIECE).map(Subject::Alone)
}

fn is_called(subject: &Subject, name: &str) -> bool {
    letters(subject.info().name) == letters(name)
}
