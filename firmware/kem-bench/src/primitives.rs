//! The entry points for the client's other primitives: X25519, SHA-256 and ChaCha20-Poly1305.

#[path = "../../../crates/kemtls-micro/tests/primitives/calls.rs"]
mod calls;

use core::hint::black_box;

use self::calls::{CALLS, Call};

#[repr(C)]
struct Buffers {
    /// The lengths of the inputs, which lie one behind the other.
    lens: [usize; 4],
    output_len: usize,
    input: [u8; 8192],
    output: [u8; 8192],
}

#[inline(always)]
fn call(call: Call, buffers: &mut Buffers) -> bool {
    let mut rest = &buffers.input[..];
    let inputs = buffers.lens.map(|len| rest.split_off(..len).unwrap_or_default());
    call(inputs, &mut buffers.output).map(|len| buffers.output_len = len).is_some()
}

extern "C" fn entry<const INDEX: usize>(buffers: &mut Buffers) -> bool {
    call(CALLS[INDEX], buffers)
}

macro_rules! entries {
    ($name:ident, $entry:ident, $($index:literal)+) => {
        #[unsafe(no_mangle)]
        static $name: [extern "C" fn(&mut Buffers) -> bool; [$($index),+].len()] =
            [$($entry::<$index>),+];
    };
}

entries!(PRIMITIVES, entry, 0 1 2 3 4 5 6 7 8 9);
entries!(X25519, entry, 0 1 2);
entries!(PLANTED_X25519, planted, 0 1 2);

/// X25519 with a fault in each function, for the checks to catch. The scalar is the first input.
extern "C" fn planted<const INDEX: usize>(buffers: &mut Buffers) -> bool {
    let accepted = entry::<INDEX>(buffers);
    let secret = black_box(buffers.input[1]);
    match INDEX {
        // Leaves on the stack something that is made from the scalar.
        0 => _ = black_box(&[u32::from(secret) * 19]),
        // Branches on the scalar.
        1 => (0..secret & 3).for_each(|_| black_box(())),
        // Reads at an address that depends on the scalar.
        _ => _ = black_box(buffers.input[usize::from(secret)]),
    }
    accepted
}

/// A whole program: RFC 7748's thousand iterations, whose result is QEMU's exit status.
#[cfg(target_arch = "arm")]
#[unsafe(no_mangle)]
extern "C" fn iterate_x25519() -> ! {
    const EXPECTED: [u128; 2] =
        [0x684C_F59B_A833_0955_2800_EF56_6F2F_4D3C, 0x1C38_87C4_9360_E387_5F2E_B94D_9953_2C51];
    const SYS_EXIT: u32 = 0x18;
    const APPLICATION_EXIT: u32 = 0x2_0026;

    let mut scalar = [0; 32];
    scalar[0] = 9;
    let mut point = scalar;
    for _ in 0..1000 {
        let before = scalar;
        _ = kemtls_micro::x25519::agree(&before, &point, &mut scalar);
        point = before;
    }
    let is_right = scalar == EXPECTED.map(u128::to_be_bytes).as_flattened();
    let reason = if is_right { APPLICATION_EXIT } else { 0 };
    // SAFETY: this semihosting call ends the emulator.
    unsafe { core::arch::asm!("bkpt 0xAB", in("r0") SYS_EXIT, in("r1") reason, options(noreturn)) }
}
