//! Connects to a KEMTLS echo server through the serial port, and checks what comes back.
//!
//! For another board, replace `board`: the client needs only `embedded-io`'s `Read` and `Write`,
//! and `rand_core`'s `TryCryptoRng`. Messages and the exit status go to the debugger or emulator.

#![no_std]
#![no_main]

mod board;
mod keys;

use core::{fmt::Display, panic::PanicInfo};

use cortex_m_rt::{ExceptionFrame, entry, exception};
use cortex_m_semihosting::{debug, hprintln};
use embedded_alloc::LlffHeap;
use embedded_io::{Read, Write};
use kemtls_micro::pdk::{Client, Config};

use crate::{
    board::{NoiseSource, Serial},
    keys::Keys,
};

#[global_allocator]
static HEAP: LlffHeap = LlffHeap::empty();

#[entry]
fn main() -> ! {
    unsafe extern "C" {
        static _heap_end: u8;
    }
    let start = cortex_m_rt::heap_start().addr();
    // SAFETY: this runs once, and `memory.x` puts nothing else behind the statics.
    unsafe { HEAP.init(start, (&raw const _heap_end).addr() - start) };

    let keys = or_fail(Keys::in_flash());
    let config = or_fail(configure(&keys));
    config.set_kept(keys.is_kept);
    let mut client = or_fail(Client::connect(&config, Serial::start(), NoiseSource::start()));
    hprintln!("established");

    for round in 0..4 {
        echo(&mut client, round);
    }
    or_fail(client.close());
    if or_fail(client.read(&mut [0])) != 0 {
        fail(&"the server sent more than it was sent");
    }
    hprintln!("echoed and closed");
    exit(debug::EXIT_SUCCESS)
}

/// Not inlined, so that its copies of the configuration do not stay on the stack.
#[inline(never)]
fn configure(keys: &Keys) -> Result<Config<'static>, kemtls_micro::Error> {
    let mut config = Config::new(keys.server_key)?;
    if !keys.server_name.is_empty() {
        config = config.server_name(keys.server_name)?;
    }
    if !keys.private_key.is_empty() {
        config = config.identity(keys.certificate_message, keys.private_key)?;
    }
    Ok(config)
}

/// Not inlined, so that its buffers are not on the stack during the handshake.
#[inline(never)]
fn echo(client: &mut (impl Read + Write), round: u8) {
    let sent: [u8; 512] = core::array::from_fn(|at| (at as u8).wrapping_add(round));
    or_fail(client.write_all(&sent));
    let mut received = [0; 512];
    let mut rest = &mut received[..];
    while !rest.is_empty() {
        match or_fail(client.read(rest)) {
            0 => fail(&"the server closed before it had echoed"),
            len => rest = &mut rest[len..],
        }
    }
    if received != sent {
        fail(&"the echo is not what was sent");
    }
}

fn or_fail<T>(result: Result<T, impl Display>) -> T {
    result.unwrap_or_else(|error| fail(&error))
}

fn fail(error: &dyn Display) -> ! {
    hprintln!("error: {}", error);
    exit(debug::EXIT_FAILURE)
}

fn exit(status: debug::ExitStatus) -> ! {
    loop {
        debug::exit(status);
    }
}

/// Running out of heap ends here.
#[panic_handler]
fn panic(_: &PanicInfo<'_>) -> ! {
    hprintln!("crash: panic");
    exit(debug::EXIT_FAILURE)
}

#[exception]
unsafe fn HardFault(_: &ExceptionFrame) -> ! {
    hprintln!("crash: hard fault");
    exit(debug::EXIT_FAILURE)
}
