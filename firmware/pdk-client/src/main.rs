//! Connects to a KEMTLS echo server through the serial port, and checks what comes back.
//!
//! For another board, replace `board`: the client needs only `embedded-io`'s `Read` and `Write`,
//! and `rand_core`'s `TryCryptoRng`. Messages and the exit status go to the debugger or emulator.

#![no_std]
#![no_main]

#[cfg(feature = "accelerator")]
mod accelerator;
mod board;

use core::{fmt::Display, panic::PanicInfo, slice};

use cortex_m_rt::{ExceptionFrame, entry, exception};
use cortex_m_semihosting::{debug, hprintln};
use embedded_io::{Read, Write};
use kemtls_micro::pdk::{Allocator, Client, Config, Memory};

use crate::board::{NoiseSource, Serial};

/// This program has no heap.
#[global_allocator]
static ALLOCATOR: Allocator = Allocator::new();

// SAFETY: `memory.x` places both. This program never writes to flash.
unsafe extern "C" {
    /// What `kemtls device keys` wrote. So one program serves every device, and a new server key
    /// needs no new build.
    safe static _keys: [u8; 32 * 1024];
    static _ram_end: u8;
}

#[entry]
fn main() -> ! {
    let config = configure();
    #[cfg(feature = "accelerator")]
    let config = {
        let config = config.hash(&accelerator::Accelerator).cipher(&accelerator::Accelerator);
        or_fail(config.alpn(&[b"protocol-1", b"protocol-2"]))
    };
    // A program with keys of one kind takes a static array of `memory_size` bytes.
    let start = cortex_m_rt::heap_start().cast::<u8>();
    let len = config.memory_size().min((&raw const _ram_end).addr() - start.addr());
    // SAFETY: this runs once, and `memory.x` puts nothing else behind the statics.
    let mut memory = Memory::new(&ALLOCATOR, unsafe { slice::from_raw_parts_mut(start, len) });

    let (serial, random) = (Serial::start(), NoiseSource::start());
    let mut client = or_fail(Client::dial(&config, &mut memory, serial, random, Serial::dial));
    hprintln!("established");

    for round in 0..4 {
        echo(&mut client, round);
    }
    or_fail(client.close());
    if or_fail(client.read(&mut [0])) != 0 {
        fail(&format_args!("the server sent more than it was sent"));
    }
    hprintln!("echoed and closed");
    exit(debug::EXIT_SUCCESS)
}

/// Not inlined, so that its copies of the configuration do not stay on the stack.
#[inline(never)]
fn configure() -> Config<'static> {
    or_fail(Config::from_keys(&_keys))
}

/// Not inlined, so that its buffers are not on the stack during the handshake.
#[inline(never)]
fn echo(client: &mut (impl Read + Write), round: u8) {
    let sent: [u8; 512] = core::array::from_fn(|at| (at as u8).wrapping_add(round));
    // `write_all` would link a panic, for a writer that takes nothing.
    let mut written = 0;
    while let Some(rest @ [_, ..]) = sent.get(written..) {
        written += or_fail(client.write(rest));
    }
    let mut received = [0; 512];
    let mut filled = 0;
    while let Some(room @ [_, ..]) = received.get_mut(filled..) {
        match or_fail(client.read(room)) {
            0 => fail(&format_args!("the server closed before it had echoed")),
            len => filled += len,
        }
    }
    if received != sent {
        fail(&format_args!("the echo is not what was sent"));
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
