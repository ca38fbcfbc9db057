//! The microcontroller's client on a computer, to show the two things that a board must bring.
//!
//! ```text
//! kemtls ca init ca
//! kemtls ca issue ca --name localhost --alg ML-KEM-512 --out server
//! kemtls serve --listen 127.0.0.1:4433 --cert server.pem --key server.key --echo &
//! cargo run -p kemtls-micro --example own_transport -- 127.0.0.1:4433 server.pem
//! ```

use std::{error::Error, io, net::TcpStream};

use embedded_io::{ErrorType, Read, Write};
use kemtls_micro::pdk::{Client, Config};

/// Any stream that keeps its bytes in order will do: a UART, a modem's socket, `smoltcp`.
struct Transport(TcpStream);

impl ErrorType for Transport {
    type Error = io::Error;
}

impl Read for Transport {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        io::Read::read(&mut self.0, buffer)
    }
}

impl Write for Transport {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        io::Write::write(&mut self.0, bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        io::Write::flush(&mut self.0)
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, address, certificate] = &Vec::from_iter(std::env::args())[..] else {
        return Err("give the server's address and its certificate".into());
    };
    // A device keeps these bytes in flash.
    let server_key = kemtls::pki::PublicKey::load(certificate)?;
    let config = Config::new(server_key.spki())?;

    // A device passes its hardware generator, as firmware/pdk-client does. Never seed one from a
    // constant or a clock: whoever guesses the seed can read the traffic and pose as the server.
    let random = getrandom::SysRng;
    let mut client = Client::connect(&config, Transport(TcpStream::connect(address)?), random)?;

    client.write_all(b"hello\n")?;
    client.close()?;
    let mut buffer = [0; 64];
    while let Some(data @ [_, ..]) = client.read(&mut buffer).map(|len| buffer.get(..len))? {
        io::Write::write_all(&mut io::stdout(), data)?;
    }
    Ok(())
}
