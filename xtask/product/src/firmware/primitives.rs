//! The client's X25519, SHA-256 and ChaCha20-Poly1305 in the cycle model: their answers, what they
//! give away, and their costs.

#[path = "../../../../crates/kemtls-micro/tests/primitives/checks.rs"]
mod checks;

use std::{collections::BTreeSet, fs, path::Path, process::Command};

use anyhow::{Context, Result, ensure};
use kemtls_micro::x25519;
use kemtls_util::text::hex;
use serde_json::{Value, json};

use self::checks::{Function, Random};
use super::{
    build::Builder,
    elf::Image,
    emulator::{Emulator, Loaded, bytes, number},
    kems::OURS,
    leaks,
};
use crate::tools;

/// The length of the input and of the output in `kem_bench::primitives::Buffers`, and that of the
/// five lengths before them.
const BUFFER_LEN: usize = 8192;
const HEADER_LEN: usize = 20;

const X25519: [Function; 3] = [Function::PublicKey, Function::Ladder, Function::Comb];
const SUITE: [Function; 4] = [Function::Sha256, Function::Hmac, Function::Seal, Function::Open];

/// Gives the report's rows `x25519` and `suite`. Times are in cycles.
pub(super) fn run(
    builder: &Builder,
    emulator: &mut Emulator,
) -> Result<[(&'static str, Value); 2]> {
    let library = builder.kem_library(OURS)?;
    let (curve, suite) = check(builder, &library, emulator)?;
    // A build for size has other frames, and other code around the assembly.
    let small = builder.link(&builder.small_library()?, "PRIMITIVES")?;
    let mut emulated = Emulated::new(emulator, &small, "PRIMITIVES")?;
    let faults =
        Vec::from_iter(emulated.watch(X25519)?.1.into_iter().chain(emulated.watch(SUITE)?.1));
    ensure!(faults.is_empty(), "built for size, {}", faults.join("; "));
    iterates_in_qemu(&builder.link(&library, "iterate_x25519")?)?;

    let stack = curve.iter().map(|answer| bytes(answer, "stack").len()).max();
    let flash = builder.link(&library, "X25519")?.flash_bytes;
    let [base, ladder, table] = curve.map(|answer| number(&answer, "cycles"));
    let [hash, _, seal, _] = suite.map(|answer| number(&answer, "cycles"));
    let curve =
        json!({ "ladder": ladder, "base": base, "table": table, "stack": stack, "flash": flash });
    Ok([("x25519", curve), ("suite", json!({ "sha256_kib": hash, "seal_kib": seal }))])
}

/// Checks their answers and what they give away, and gives the emulator's answer for each.
pub(super) fn check(
    builder: &Builder,
    library: &Path,
    emulator: &mut Emulator,
) -> Result<([Value; 3], [Value; 4])> {
    let image = builder.link(library, "PRIMITIVES")?;
    let mut emulated = Emulated::new(emulator, &image, "PRIMITIVES")?;
    let run =
        &mut |function, inputs: &[&[u8]]| emulated.call(function, inputs, false).unwrap().output;
    checks::the_field_loses_no_carry(run, 1000);
    checks::x25519_passes_rfc_7748(run);
    checks::x25519_agrees_with_aws_lc(run, 4);
    checks::x25519_refuses_points_of_small_order(run);
    checks::sha256_and_hmac_agree_with_aws_lc(run);
    checks::poly1305_loses_no_carry(run, 40);
    checks::chacha20_poly1305_agrees_with_aws_lc(run);

    let (curve, mut faults) = emulated.watch(X25519)?;
    let (suite, more_faults) = emulated.watch(SUITE)?;
    faults.extend(more_faults);
    ensure!(faults.is_empty(), "{}", Vec::from_iter(faults).join("; "));
    eprintln!("X25519, SHA-256 and ChaCha20-Poly1305 pass their checks, and leak nothing");

    let image = builder.link(library, "PLANTED_X25519")?;
    let faults = Emulated::new(emulator, &image, "PLANTED_X25519")?.watch(X25519)?.1;
    let faults = Vec::from_iter(faults).join("; ");
    for planted in ["PublicKey leaves", "trace of Ladder", "trace of Comb"] {
        ensure!(faults.contains(planted), "a planted fault went unseen: {planted:?} in {faults:?}");
    }
    Ok((curve, suite))
}

/// RFC 7748's thousand iterations, which would take the model minutes.
fn iterates_in_qemu(image: &Image) -> Result<()> {
    const STACK_TOP: u32 = 0x2000_4000;
    let vectors = [STACK_TOP, image.address("iterate_x25519")? as u32 | 1].map(u32::to_le_bytes);
    let (file, mut flash) = (image.path.with_extension("bin"), image.flash.clone());
    flash[..8].copy_from_slice(vectors.as_flattened());
    fs::write(&file, flash)?;
    let mut qemu = Command::new("timeout");
    qemu.args("300 qemu-system-arm -machine microbit -semihosting".split(' '));
    qemu.args("-display none -monitor none -serial none -kernel".split(' ')).arg(file);
    tools::output(&mut qemu).map(drop).context("X25519 fails RFC 7748's thousand iterations")
}

/// A table of `firmware/kem-bench`'s primitives in the emulator.
struct Emulated<'a> {
    emulator: &'a mut Emulator,
    program: Loaded<'a>,
    table: usize,
}

struct Called {
    answer: Value,
    output: Option<Vec<u8>>,
}

impl<'a> Emulated<'a> {
    fn new(emulator: &'a mut Emulator, image: &'a Image, table: &str) -> Result<Self> {
        let (program, table) = (Loaded::new(image, &image.flash)?, image.address(table)?);
        Ok(Self { emulator, program, table })
    }

    fn call(&mut self, function: Function, inputs: &[&[u8]], trace: bool) -> Result<Called> {
        let lens = inputs.iter().flat_map(|input| (input.len() as u32).to_le_bytes());
        let mut buffers = Vec::from_iter(lens);
        buffers.resize(HEADER_LEN, 0);
        buffers.extend(inputs.concat());
        buffers.resize(HEADER_LEN + 2 * BUFFER_LEN, 0);
        let function = self.program.image.word(self.table + 4 * function as usize);
        let request = json!({ "call": function, "buffers": hex(buffers), "trace": trace });
        let answer = self.emulator.run(&self.program, false, request)?;
        let buffers = bytes(&answer, "buffers");
        let len = u32::from_le_bytes(buffers[HEADER_LEN - 4..HEADER_LEN].try_into()?) as usize;
        let output = &buffers[HEADER_LEN + BUFFER_LEN..][..len];
        Ok(Called { output: (answer["accepted"] == true).then(|| output.into()), answer })
    }

    /// Runs each function with three secrets. Gives an answer of each, and a line for each fault.
    ///
    /// No word of the stack may differ from one secret to the next, but for a result that is
    /// returned by value.
    fn watch<const LEN: usize>(
        &mut self,
        functions: [Function; LEN],
    ) -> Result<([Value; LEN], BTreeSet<String>)> {
        let (mut answers, mut faults) = ([const { Value::Null }; LEN], BTreeSet::new());
        let mut random = Random::default();
        for (function, first) in functions.into_iter().zip(&mut answers) {
            // Zeros and ones take each side of any branch on a bit.
            for secret in [vec![0; 1024], vec![0xFF; 1024], random.bytes(1024)] {
                let inputs = inputs(function, &secret, &mut random);
                let Called { answer, output } =
                    self.call(function, &Vec::from_iter(inputs.iter().map(Vec::as_slice)), true)?;
                let output = output.with_context(|| format!("{function:?} refused its input"))?;
                if first.is_null() {
                    *first = answer;
                    continue;
                }
                if let Some(places) = leaks::difference(self.program.image, first, &answer) {
                    faults.insert(format!(
                        "the trace of {function:?} depends on a secret, in {places}"
                    ));
                }
                let returned = match function {
                    Function::PublicKey | Function::Sha256 | Function::Hmac => &output,
                    Function::Seal => &output[secret.len()..],
                    _ => &[],
                };
                let (before, after) = (bytes(first, "stack"), bytes(&answer, "stack"));
                let mut words = before.chunks(4).zip(after.chunks(4));
                let is_left =
                    |(a, b): (&[u8], &[u8])| a != b && !returned.chunks(4).any(|word| word == b);
                if let Some(at) = words.position(is_left) {
                    let depth = after.len() - 4 * at;
                    faults.insert(format!(
                        "{function:?} leaves a secret on the stack, {depth} bytes down"
                    ));
                }
            }
        }
        Ok((answers, faults))
    }
}

/// A function's inputs, with a key and a text from `secret`. The ladder's point differs each time
/// too. A table's stays the same, since its words are public and may be left on the stack.
fn inputs(function: Function, secret: &[u8], random: &mut Random) -> Vec<Vec<u8>> {
    let (key, nonce) = (*secret.first_chunk().unwrap(), [0; 12]);
    let scalar = if function == Function::Comb { vec![7; 32] } else { random.bytes(32) };
    let point = x25519::public_key(scalar.first_chunk().unwrap());
    let mut text = secret.to_vec();
    match function {
        Function::Sha256 => vec![text],
        // The text lies off the words' boundaries.
        Function::Hmac => vec![key[1..].into(), text],
        Function::Seal | Function::Open => {
            if function == Function::Open {
                let tag = kemtls_micro::chacha::seal(&key, &nonce, b"head.", &mut text);
                text.extend(tag);
            }
            vec![key.into(), nonce.into(), b"head.".into(), text]
        }
        _ => vec![key.into(), point.into(), vec![], x25519::table(&point).unwrap().into()],
    }
}
