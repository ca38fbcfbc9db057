//! Runs our own cryptography for each of three ways to look for a leak. A case is a kernel's name,
//! or that of a leak planted to show that the check works.

mod marked;
mod memcheck;
#[cfg(target_arch = "x86_64")]
mod ml_kem;
mod planted;
mod timed;
mod traced;
#[cfg(target_arch = "x86_64")]
mod x25519;

use constant_time::Result;
use kemtls_codes::Kernel;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["kernels"] => Kernel::available().for_each(|kernel| println!("{}", kernel.name())),
        [case] => marked::run(case)?,
        #[cfg(target_arch = "x86_64")]
        ["timed", "x25519", pairs] => x25519::timed(pairs.parse()?)?,
        #[cfg(target_arch = "x86_64")]
        ["traced", "x25519", secret, ..] => x25519::traced(secret)?,
        #[cfg(target_arch = "x86_64")]
        ["timed", "ml-kem", pairs] => ml_kem::timed(pairs.parse()?)?,
        #[cfg(target_arch = "x86_64")]
        ["traced", "ml-kem", secret, ..] => ml_kem::traced(secret)?,
        ["timed", kernel, pairs] => timed::run(kernel, pairs.parse()?)?,
        ["traced", case, secret, ref kems @ ..] => traced::run(case, secret, kems)?,
        _ => return Err("run this through `cargo xtask constant-time`".into()),
    }
    Ok(())
}

/// Repeatable bytes that look random, and take the same steps to make whatever the seed.
fn stream(seed: &[u8]) -> impl FnMut(usize) -> Vec<u8> + use<> {
    use kemtls_simd::{Function, Kernel, Sponge};
    let mut sponge = Sponge::new(Kernel::PORTABLE, Function::SHAKE128);
    sponge.absorb(seed);
    let mut stream = sponge.finish();
    move |len| {
        let mut bytes = vec![0; len];
        stream.fill(&mut bytes);
        bytes
    }
}
