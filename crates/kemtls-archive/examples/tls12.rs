//! One TLS 1.2 connection with another stack. It sends a line, and prints the first answer.
//!
//! ```sh
//! tls12 classical connect 127.0.0.1:4433 root.pem localhost
//! tls12 hybrid accept 127.0.0.1:4433 server.pem server.key
//! ```

use std::{
    error::Error,
    io::{Read, Write},
    net::{TcpListener, TcpStream},
};

use kemtls_archive::tls12::{Connection, Suite};
use kemtls_pki::{Identity, ServerName, TrustStore};

const USAGE: &str =
    "usage: tls12 classical|hybrid (connect ADDR ROOTS NAME | accept ADDR CERT KEY)";

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [suite, role, address, first, second] = arguments.as_slice() else {
        return Err(USAGE.into());
    };
    let suite = match suite.as_str() {
        "classical" => Suite::Classical,
        "hybrid" => Suite::Hybrid,
        _ => return Err(USAGE.into()),
    };
    let (mut tls, mut socket) = match role.as_str() {
        "connect" => {
            let (roots, name) = (TrustStore::load(first)?, ServerName::parse(second)?);
            (Connection::client(suite, &roots, &name)?, TcpStream::connect(address)?)
        }
        "accept" => {
            let server = Connection::server(suite, &Identity::load(first, second)?);
            (server, TcpListener::bind(address)?.accept()?.0)
        }
        _ => return Err(USAGE.into()),
    };

    while !tls.is_established() {
        exchange(&mut tls, &mut socket)?;
    }
    tls.write(b"hello\n")?;
    let mut answer = tls.take_data();
    while answer.is_empty() {
        exchange(&mut tls, &mut socket)?;
        answer = tls.take_data();
    }
    socket.write_all(&tls.take_outgoing())?;
    print!("{suite}: {}", String::from_utf8_lossy(&answer));
    Ok(())
}

fn exchange(tls: &mut Connection, socket: &mut TcpStream) -> Result<(), Box<dyn Error>> {
    socket.write_all(&tls.take_outgoing())?;
    let mut room = [0; 4096];
    match socket.read(&mut room)? {
        0 => Err("the peer hung up".into()),
        len => Ok(tls.receive(room.get(..len).unwrap_or_default())?),
    }
}
