//! Each KEM as a table of three functions, from bytes to bytes and with FIPS 203's key checks.
//! `cargo xtask firmware` links one table at a time, and so learns the flash that it takes.

#![no_std]

/// What the functions read and write. Each level uses the start of a field.
#[repr(C)]
pub struct Buffers {
    /// 64 bytes for a key, or 32 for an encapsulation.
    pub seed: [u8; 64],
    pub secret: [u8; 32],
    pub private_key: [u8; 3168],
    pub public_key: [u8; 1568],
    pub ciphertext: [u8; 1568],
}

/// Key generation, encapsulation and decapsulation. Each gives false if it refuses its input.
pub type Table = [extern "C" fn(&mut Buffers) -> bool; 3];

/// Exports a table under `name`, from three bodies that give an `Option`.
#[allow(unused_macros)]
macro_rules! export {
    ($name:expr, |$buffers:ident| [$($body:expr),+ $(,)?]) => {
        const _: () = {
            #[unsafe(export_name = $name)]
            static TABLE: crate::Table = [$({
                extern "C" fn entry(buffers: &mut crate::Buffers) -> bool {
                    #[inline(always)]
                    fn run($buffers: &mut crate::Buffers) -> Option<()> {
                        $body
                    }
                    run(buffers).is_some()
                }
                entry
            }),+];
        };
    };
}

#[cfg(feature = "libcrux-ml-kem")]
mod libcrux;
#[cfg(feature = "kemtls-micro")]
mod ours;
#[cfg(feature = "kemtls-micro")]
mod primitives;
#[cfg(feature = "ml-kem")]
mod rust_crypto;

/// The emulator's limit on cycles ends this.
#[panic_handler]
fn halt(_: &core::panic::PanicInfo<'_>) -> ! {
    loop {
        core::hint::spin_loop();
    }
}
