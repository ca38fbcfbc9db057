//! Rust's client and server in the test matrix. xtask/src/bindings/matrix.rs says what they do.
//! They use the library's own streams, against which the bindings are so held.

use std::{
    env,
    io::{self, BufRead, Read, Write},
    net::{TcpListener, TcpStream},
};

use kemtls::{ServerConfig, blocking::Stream, report};
use kemtls_bindings::{Error, Options};
use serde_json::{Value, json};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments = Vec::from_iter(env::args().skip(1));
    let mut options = Options::default();
    for (name, value) in arguments.iter().filter_map(|argument| argument.split_once('=')) {
        options.set(name, value.as_bytes())?;
    }
    if let [role, port, name, ..] = &arguments[..]
        && role == "client"
    {
        finish(client(&options, port.parse()?, name));
        return Ok(());
    }
    let (config, listener) = (options.server()?, TcpListener::bind("127.0.0.1:0")?);
    println!("{}", listener.local_addr()?.port());
    loop {
        finish(serve(&config, listener.accept()?.0));
    }
}

fn client(options: &Options, port: u16, name: &str) -> Result<Stream, Error> {
    let dial = || TcpStream::connect(("127.0.0.1", port));
    let mut stream = Stream::connect_with(&options.client()?, &name.parse()?, dial)?;
    io::copy(&mut io::stdin(), &mut stream)?;
    let reply = io::read_to_string(&mut stream)?;
    stream.close()?;
    print!("{reply}");
    Ok(stream)
}

fn serve(config: &ServerConfig, socket: TcpStream) -> Result<Stream, Error> {
    let (mut stream, mut line) = (Stream::accept(config, socket)?, Vec::new());
    stream.read_until(b'\n', &mut line)?;
    stream.write_all(&line)?;
    stream.close()?;
    stream.read_to_end(&mut line)?;
    Ok(stream)
}

fn finish(outcome: Result<Stream, Error>) {
    let line = outcome.map(|stream| {
        let (agreed, stats) = (stream.negotiated(), stream.connection().stats());
        let fields = report::agreed(agreed).chain(report::costs(stats));
        let fields = fields.map(|(name, value)| (name, value.convert::<Value>()));
        fields
            .chain([("alpn", json!(agreed.alpn.as_deref().map(String::from_utf8_lossy)))])
            .collect()
    });
    println!("{}", line.unwrap_or_else(|error| json!({ "error": error.cause().name() })));
}
