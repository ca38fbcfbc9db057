//! The cycle model, `firmware/emulator`, or the tracer beside it, in a process of its own.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{ChildStdin, ChildStdout, Command, Stdio},
};

use anyhow::{Context, Result, bail};
use kemtls_util::text::from_hex;
use serde_json::{Value, json};

use super::{elf::Image, servers::Process};
use crate::tools;

pub(super) const MODEL: &str =
    "Cortex-M0+ in rp2040js 1.4.3, no flash wait states, one-cycle multiplier";

/// The function that samples the matrix. Its first argument is the public seed.
const SAMPLER: &str = "kemtls_micro::symmetric::shake128_blocks";

pub(super) struct Emulator {
    requests: ChildStdin,
    answers: BufReader<ChildStdout>,
    _process: Process,
}

/// A program in the emulator's flash.
pub(super) struct Loaded<'a> {
    pub(super) image: &'a Image,
    file: PathBuf,
}

impl<'a> Loaded<'a> {
    /// `flash` is the whole content of flash: the image's bytes, and perhaps keys after them.
    pub(super) fn new(image: &'a Image, flash: &[u8]) -> Result<Self> {
        let file = image.path.with_extension("bin");
        fs::write(&file, flash)?;
        Ok(Self { image, file })
    }
}

impl Emulator {
    pub(super) fn start() -> Result<Self> {
        let folder = tools::repository().join("firmware/emulator");
        if !folder.join("node_modules/rp2040js/package.json").exists() {
            eprintln!("installing rp2040js in {}", folder.display());
            let mut npm = Command::new("npm");
            npm.current_dir(&folder).args(["ci", "--ignore-scripts", "--no-audit", "--no-fund"]);
            tools::output(&mut npm)?;
        }
        Self::spawn(Command::new("node").arg(folder.join("main.js")))
    }

    /// Builds `unicorn.c` in `folder`, and gives the program.
    pub(super) fn build_tracer(folder: &Path) -> Result<PathBuf> {
        let (mut cc, program) = (Command::new("cc"), folder.join("unicorn"));
        cc.arg(tools::repository().join("firmware/emulator/unicorn.c"));
        tools::output(cc.args(["-O2", "-lunicorn", "-o"]).arg(&program))?;
        Ok(program)
    }

    pub(super) fn tracer(program: &Path, core: &str) -> Result<Self> {
        Self::spawn(Command::new(program).arg(core))
    }

    fn spawn(command: &mut Command) -> Result<Self> {
        let mut process = Process::start(command.stdin(Stdio::piped()).stdout(Stdio::piped()))?;
        let (requests, answers) = (process.0.stdin.take(), process.0.stdout.take());
        let (requests, answers) = (requests.unwrap(), BufReader::new(answers.unwrap()));
        Ok(Self { requests, answers, _process: process })
    }

    /// Runs one request. It and the answer are described in `firmware/emulator/main.js`.
    pub(super) fn run(
        &mut self,
        program: &Loaded,
        trace: bool,
        mut request: Value,
    ) -> Result<Value> {
        request["flash"] = json!(program.file);
        request["sampler"] = json!(trace.then(|| program.image.address(SAMPLER)).transpose()?);
        writeln!(self.requests, "{request}")?;
        let mut line = String::new();
        self.answers.read_line(&mut line)?;
        let answer: Value = line.parse().context("the emulator has ended")?;
        if let Some(error) = answer["error"].as_str() {
            bail!("{} in the emulator: {error}", program.image.path.display());
        }
        Ok(answer)
    }
}

pub(super) fn number(answer: &Value, field: &str) -> usize {
    answer[field].as_u64().unwrap_or_else(|| panic!("the emulator gave no {field}")) as usize
}

pub(super) fn bytes(answer: &Value, field: &str) -> Vec<u8> {
    from_hex(answer[field].as_str().unwrap()).unwrap()
}
