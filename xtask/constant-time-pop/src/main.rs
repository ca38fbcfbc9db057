//! Makes and proves keys, which `kemtls-pop/memcheck` marks for valgrind from the randomness on.
//! With no argument it lists the kernels; otherwise it takes a kernel's name, or that of a leak
//! planted to show that the marks reach the private key.

use std::{error::Error, hint::black_box};

use kemtls_pop::{Kernel, Options, Parameters, ProvenKey};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    match std::env::args().nth(1).as_deref() {
        None => Kernel::available().for_each(|kernel| println!("{}", kernel.name())),
        Some("planted-branch") => {
            let key = prove("ML-KEM-512", Kernel::fastest())?;
            planted_branch(key.private_key().get(4..100).ok_or("the key is too short")?);
        }
        Some("planted-address") => {
            let key = prove("FrodoKEM-640", Kernel::fastest())?;
            planted_address(key.private_key().get(15_000).ok_or("the key is too short")?);
        }
        Some(name) => {
            let kernel = Kernel::available().find(|kernel| kernel.name() == name);
            let kernel = kernel.ok_or("valgrind cannot run this kernel")?;
            // Both SHAKEs, both binomials, both kinds of modulus, and XEdDSA.
            for kem in ["ML-KEM-512", "MLKEM768-X25519", "FrodoKEM-640"] {
                black_box(prove(kem, kernel)?);
            }
        }
    }
    Ok(())
}

fn prove(kem: &str, kernel: Kernel) -> Result<ProvenKey> {
    let options = Options::default().with_kernel(kernel).with_threads(1);
    Ok(kemtls_pop::generate(Parameters::new(kem, 32)?, b"name", options)?.prove(b"request")?)
}

#[inline(never)]
fn planted_branch(secret: &[u8]) {
    black_box(secret.iter().position(|&byte| byte == 0));
}

#[inline(never)]
fn planted_address(secret: &u8) {
    black_box(black_box([1u8; 256]).get(usize::from(*secret)).copied());
}
