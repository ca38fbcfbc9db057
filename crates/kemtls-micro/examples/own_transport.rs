//! The microcontroller's client on a computer, to show the things that a board must bring.
//!
//! ```text
//! kemtls ca init ca
//! kemtls ca issue ca --name localhost --out server
//! kemtls device keys --server-key server.pem --out keys.bin
//! kemtls serve --listen 127.0.0.1:4433 --cert server.pem --key server.key --echo &
//! cargo run -p kemtls-micro --example own_transport -- 127.0.0.1:4433 keys.bin
//! ```

use std::{alloc::System, error::Error, fs, io, net::TcpStream};

use embedded_io::{ErrorType, Read, Write};
use kemtls_micro::pdk::{Allocator, Client, Config, KeyKind, Memory, current_thread, memory_size};

/// A device without a heap takes `Allocator::new()`.
#[global_allocator]
static ALLOCATOR: Allocator<System> = Allocator::over(System, current_thread);

const MEMORY_SIZE: usize = memory_size(KeyKind::Hybrid, 512);

/// Any stream that keeps its bytes in order will do: a UART, a modem's socket, `smoltcp`.
struct Transport(Option<TcpStream>);

impl Transport {
    fn socket(&mut self) -> io::Result<&mut TcpStream> {
        self.0.as_mut().ok_or(io::ErrorKind::NotConnected.into())
    }
}

impl ErrorType for Transport {
    type Error = io::Error;
}

impl Read for Transport {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        io::Read::read(self.socket()?, buffer)
    }
}

impl Write for Transport {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        io::Write::write(self.socket()?, bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        io::Write::flush(self.socket()?)
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, address, keys] = &Vec::from_iter(std::env::args())[..] else {
        return Err("give the server's address and a device's keys".into());
    };
    // A device keeps these bytes in flash.
    let keys = fs::read(keys)?;
    let config = Config::from_keys(&keys)?;
    // And these in a static array.
    let mut memory = Memory::new(&ALLOCATOR, vec![0; MEMORY_SIZE].leak());

    // A device passes its hardware generator, as firmware/pdk-client does. Never seed one from a
    // constant or a clock: whoever guesses the seed can read the traffic and pose as the server.
    let random = getrandom::SysRng;
    let mut client = Client::dial(&config, &mut memory, Transport(None), random, |transport| {
        TcpStream::connect(address).map(|socket| transport.0 = Some(socket))
    })?;

    client.write_all(b"hello\n")?;
    client.close()?;
    let mut buffer = [0; 64];
    while let Some(data @ [_, ..]) = client.read(&mut buffer).map(|len| buffer.get(..len))? {
        io::Write::write_all(&mut io::stdout(), data)?;
    }
    Ok(())
}
