//! Proofs through the Go binding, timed by `bindings/go/internal/timing` in its own process.

use std::{
    cell::RefCell,
    io::{BufRead, BufReader, Read, Write},
    path::Path,
    process::{Child, ChildStdout, Stdio},
    rc::Rc,
    time::Duration,
};

use anyhow::{Context, Result};
use kemtls_pop::Parameters;

use crate::timing::Operation;

struct Program {
    child: Child,
    answers: BufReader<ChildStdout>,
}

/// Proving, and verifying the proof that was made last.
pub(super) fn operations(path: &Path, set: Parameters) -> Result<Vec<Operation>> {
    let context = || format!("cannot start {}", path.display());
    // A bare name would be looked for on the search path.
    let mut command =
        kemtls_external::child_command(&std::path::absolute(path).with_context(context)?);
    let child = command.arg(set.oid()).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut child = child.with_context(context)?;
    let answers = BufReader::new(child.stdout.take().with_context(context)?);
    let program = Rc::new(RefCell::new(Program { child, answers }));
    let operations = ["prove", "verify"].map(|verb| {
        let program = program.clone();
        Operation::Elsewhere(Box::new(move |count| {
            program
                .borrow_mut()
                .time(verb, count)
                .context("it is not the Go binding's timing program")
        }))
    });
    Ok(operations.into())
}

impl Program {
    fn time(&mut self, verb: &str, count: usize) -> Result<Duration> {
        writeln!(self.child.stdin.as_mut().context("it has no input")?, "{verb} {count}")?;
        let mut line = String::new();
        (&mut self.answers).take(100).read_line(&mut line)?;
        Ok(Duration::from_nanos(line.trim().parse().context("its answer is no time")?))
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // These fail only if it has ended already.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
