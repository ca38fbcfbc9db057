//! Instantiates the generic engine, so that the linker shows what a device would have to hold.
//!
//! **This is not firmware.** It has no vector table, and its algorithms, heap and I/O are
//! stand-ins that do nothing. `cargo xtask thumbv6m` links it and reads its symbols.

#![no_std]
#![no_main]

extern crate alloc;

mod context;
mod stand_in;

use core::{hint::black_box, panic::PanicInfo};

use kemtls_proto::{Connection, Context, Error};

use crate::{context::Device, stand_in::StandIn};

#[global_allocator]
static HEAP: StandIn = StandIn;

/// The linker's default entry point: only what it reaches is kept.
#[unsafe(no_mangle)]
extern "C" fn _start() -> ! {
    loop {
        let client = Connection::client(Device::new(), StandIn, &mut StandIn);
        black_box(client.and_then(echo).is_ok());
        #[cfg(feature = "server")]
        black_box(echo(Connection::server(Device::new(), StandIn)).is_ok());
    }
}

fn echo(mut connection: Connection<impl Context>) -> Result<(), Error> {
    while !connection.peer_closed() {
        let record = stand_in::buffer();
        let received = connection.receive(record, &mut StandIn)?;
        if let Some(data @ [_, ..]) = record.get(received.data) {
            connection.send(data, &mut StandIn)?;
        }
    }
    connection.close(&mut StandIn)
}

#[panic_handler]
fn halt(_: &PanicInfo<'_>) -> ! {
    loop {
        core::hint::spin_loop();
    }
}
