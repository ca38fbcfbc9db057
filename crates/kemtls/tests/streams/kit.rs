//! Configurations for each handshake, and one blocking face for both kinds of stream.

use std::{
    io::{self, Read, Write},
    net::{TcpListener, TcpStream},
    os::unix::net::UnixStream,
    sync::LazyLock,
    thread,
    time::Duration,
};

use kemtls::{
    ALGORITHMS, Alert, Builder, ClientConfig, Connection, Error, Identity, Negotiated, Protocol,
    ServerConfig, ServerName,
    blocking::{self, Transport},
    pki::{Ca, Request, Usage},
};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    runtime::Runtime,
};

/// Ends a test that hangs. Nothing that passes comes near it.
pub(crate) const HANG: Duration = Duration::from_secs(120);
/// For a limit that a test means to pass.
pub(crate) const SHORT: Duration = Duration::from_millis(200);

pub(crate) const KEM: &str = "MLKEM768-X25519";
pub(crate) const SIGNATURE: &str = "ECDSA-P256";
pub(crate) const PROTOCOLS: [Protocol; 3] =
    [Protocol::Tls13, Protocol::Kemtls, Protocol::KemtlsPdk];

pub(crate) static CA: LazyLock<Ca> = LazyLock::new(new_ca);

pub(crate) fn new_ca() -> Ca {
    let algorithm = ALGORITHMS.signature(SIGNATURE).unwrap();
    Ca::new(algorithm, algorithm).unwrap()
}

pub(crate) fn post_quantum_ca() -> Ca {
    let algorithm = ALGORITHMS.signature("ML-DSA-44").unwrap();
    Ca::new(algorithm, algorithm).unwrap()
}

pub(crate) fn issue(ca: &Ca, algorithm: &str) -> Identity {
    let algorithm = ALGORITHMS.key_algorithm(algorithm).unwrap();
    ca.issue(&Request::new(&["localhost", "127.0.0.1"], algorithm).usage(Usage::Both)).unwrap()
}

pub(crate) fn name() -> ServerName {
    ServerName::parse("localhost").unwrap()
}

pub(crate) fn key_for(protocol: Protocol) -> &'static str {
    if protocol == Protocol::Tls13 { SIGNATURE } else { KEM }
}

pub(crate) fn builders(protocol: Protocol) -> (Builder<ClientConfig>, Builder<ServerConfig>) {
    let identity = issue(&CA, key_for(protocol));
    let mut client = ClientConfig::builder().trust(CA.trust_store()).handshake_timeout(HANG);
    if protocol == Protocol::KemtlsPdk {
        client = client.pin(identity.public_key().clone());
    }
    (client, ServerConfig::builder().identity(identity).handshake_timeout(HANG))
}

pub(crate) fn configs(protocol: Protocol) -> (ClientConfig, ServerConfig) {
    let (client, server) = builders(protocol);
    (client.build().unwrap(), server.build().unwrap())
}

/// Bytes in which a piece that is lost, repeated or moved shows.
pub(crate) fn pattern(len: usize, seed: u8) -> Vec<u8> {
    const PRIME: usize = 65_521;
    let mut state = u32::from(seed);
    let block = (0..PRIME.min(len)).map(|_| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (state >> 24) as u8
    });
    let mut bytes = block.collect::<Vec<_>>().repeat(len.div_ceil(PRIME));
    bytes.truncate(len);
    bytes
}

#[track_caller]
pub(crate) fn error_of<T>(result: io::Result<T>) -> Error {
    result.err().expect("the call succeeded").into()
}

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap()
});

pub(crate) fn run<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(async {
        // The watchdog goes first, or its wake-up would rescue a future that had lost its own.
        tokio::select! {
            biased;
            () = tokio::time::sleep(HANG) => panic!("the test hangs"),
            output = future => output,
        }
    })
}

pub(crate) trait Socket: Transport + Send + Sized + 'static {
    type Async: AsyncRead + AsyncWrite + Unpin + Send + 'static;

    fn connected() -> (Self, Self);

    /// Only inside [`run`].
    fn into_async(self) -> Self::Async;
}

macro_rules! socket {
    ($socket:ty, $async:ty, $pair:expr) => {
        impl Socket for $socket {
            type Async = $async;

            fn connected() -> (Self, Self) {
                let (one, other) = $pair;
                for socket in [&one, &other] {
                    socket.set_read_timeout(Some(HANG)).unwrap();
                    socket.set_write_timeout(Some(HANG)).unwrap();
                }
                (one, other)
            }

            fn into_async(self) -> Self::Async {
                self.set_nonblocking(true).unwrap();
                <$async>::from_std(self).unwrap()
            }
        }
    };
}

socket!(UnixStream, tokio::net::UnixStream, UnixStream::pair().unwrap());
socket!(TcpStream, tokio::net::TcpStream, {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let server = listener.accept().unwrap().0;
    client.set_nodelay(true).and(server.set_nodelay(true)).unwrap();
    (client, server)
});

#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    Blocking,
    Tokio,
}

pub(crate) const KINDS: [Kind; 2] = [Kind::Blocking, Kind::Tokio];

/// Each kind of stream with each protocol. A failing test's output ends with its case.
pub(crate) fn cases() -> impl Iterator<Item = (Kind, Protocol)> {
    let cases = KINDS.into_iter().flat_map(|kind| PROTOCOLS.map(|protocol| (kind, protocol)));
    cases.inspect(|case| println!("{case:?}"))
}

impl Kind {
    pub(crate) fn connect<S: Socket>(
        self,
        config: &ClientConfig,
        mut dial: impl FnMut() -> S,
    ) -> Result<Box<dyn End>, Error> {
        Ok(match self {
            Self::Blocking => {
                Box::new(blocking::Stream::connect_with(config, &name(), || Ok(dial()))?)
            }
            Self::Tokio => {
                let dial = || std::future::ready(Ok(dial().into_async()));
                Box::new(Blocked(run(kemtls::tokio::Stream::connect_with(config, &name(), dial))?))
            }
        })
    }

    pub(crate) fn client(
        self,
        config: &ClientConfig,
        socket: impl Socket,
    ) -> Result<Box<dyn End>, Error> {
        Ok(match self {
            Self::Blocking => Box::new(blocking::Stream::client(config, &name(), socket)?),
            Self::Tokio => Box::new(Blocked(run(async {
                kemtls::tokio::Stream::client(config, &name(), socket.into_async()).await
            })?)),
        })
    }

    pub(crate) fn accept(
        self,
        config: &ServerConfig,
        socket: impl Socket,
    ) -> Result<Box<dyn End>, Error> {
        Ok(match self {
            Self::Blocking => Box::new(blocking::Stream::accept(config, socket)?),
            Self::Tokio => Box::new(Blocked(run(async {
                kemtls::tokio::Stream::accept(config, socket.into_async()).await
            })?)),
        })
    }
}

/// A client and a server after their handshake.
pub(crate) fn pair<S: Socket>(
    [client_kind, server_kind]: [Kind; 2],
    (client, server): &(ClientConfig, ServerConfig),
) -> [Box<dyn End>; 2] {
    let (near, far) = S::connected();
    thread::scope(|scope| {
        let server = scope.spawn(|| server_kind.accept(server, far).unwrap());
        [client_kind.client(client, near).unwrap(), server.join().unwrap()]
    })
}

pub(crate) trait End: Read + Write + Send {
    fn close(&mut self) -> io::Result<()>;
    fn abort(&mut self, alert: Alert) -> io::Result<()>;
    fn wait_until_established(&mut self) -> Result<(), Error>;
    fn update_keys(&mut self) -> Result<(), Error>;
    fn negotiated(&self) -> &Negotiated;
    fn connection(&self) -> &Connection;

    fn send_and_close(&mut self, data: &[u8]) -> io::Result<()> {
        self.write_all(data).and_then(|()| self.close())
    }

    fn rest(&mut self) -> io::Result<Vec<u8>> {
        let mut data = Vec::new();
        self.read_to_end(&mut data).map(|_| data)
    }
}

impl<S: Socket> End for blocking::Stream<S> {
    fn close(&mut self) -> io::Result<()> {
        self.close()
    }

    fn abort(&mut self, alert: Alert) -> io::Result<()> {
        self.abort(alert)
    }

    fn wait_until_established(&mut self) -> Result<(), Error> {
        self.wait_until_established()
    }

    fn update_keys(&mut self) -> Result<(), Error> {
        self.update_keys()
    }

    fn negotiated(&self) -> &Negotiated {
        self.negotiated()
    }

    fn connection(&self) -> &Connection {
        self.connection()
    }
}

struct Blocked<T>(kemtls::tokio::Stream<T>);

impl<T: AsyncRead + AsyncWrite + Unpin> Read for Blocked<T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        run(self.0.read(buffer))
    }
}

impl<T: AsyncRead + AsyncWrite + Unpin> Write for Blocked<T> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        run(self.0.write(data))
    }

    fn flush(&mut self) -> io::Result<()> {
        run(self.0.flush())
    }
}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> End for Blocked<T> {
    fn close(&mut self) -> io::Result<()> {
        run(self.0.shutdown())
    }

    fn abort(&mut self, alert: Alert) -> io::Result<()> {
        run(self.0.abort(alert))
    }

    fn wait_until_established(&mut self) -> Result<(), Error> {
        run(self.0.wait_until_established())
    }

    fn update_keys(&mut self) -> Result<(), Error> {
        run(self.0.update_keys())
    }

    fn negotiated(&self) -> &Negotiated {
        self.0.negotiated()
    }

    fn connection(&self) -> &Connection {
        self.0.connection()
    }
}
