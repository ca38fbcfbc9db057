//! The core, driven over a blocking transport.

use core::marker::PhantomData;

use embedded_io::{ErrorType, Read, Write};
use rand_core::TryCryptoRng;

use super::{Config, Connection, Error, Memory, Primitives, error::Failures};

/// An established connection, to read from and write to.
///
/// What is written waits in a buffer until the next write, flush, read or close. Any time limit
/// is the transport's.
pub struct Client<'a, T: Read + Write, R: TryCryptoRng> {
    connection: Connection<'a>,
    transport: T,
    random: PhantomData<fn(R)>,
}

impl<'a, T: Read + Write, R: TryCryptoRng> Client<'a, T, R> {
    /// Runs a handshake in `memory`, or with `None` on the program's heap. When it returns, the
    /// server has proved that it holds its key.
    ///
    /// `open` connects the transport, after closing any connection that it has. It is called before
    /// each of [up to three attempts](Connection::can_retry). If all fail, the error is that of the
    /// key which worked last. `random` is as for [`Connection::new`].
    pub fn dial<H, C>(
        config: &'a Config<'a, H, C>,
        memory: impl Into<Option<&'a mut Memory>>,
        transport: T,
        mut random: R,
        mut open: impl FnMut(&mut T) -> Result<(), T::Error>,
    ) -> Result<Self, Error<T::Error>>
    where
        (H, C): Primitives<'a>,
    {
        let connection = Connection::new(config, memory, &mut random).map_err(Error::widen)?;
        let mut client = Self { connection, transport, random: PhantomData };
        let mut failures = Failures::default();
        loop {
            open(&mut client.transport).map_err(Error::Transport)?;
            let Err(error) = client.handshake() else { return Ok(client) };
            failures.note(error, &client.connection)?;
            client.connection = client.connection.retry(&mut random).map_err(Error::widen)?;
        }
    }

    /// Runs one handshake on the program's heap, over a transport that is open. It cannot try
    /// again, so it sends our whole chain, and uses only the key that worked last.
    pub fn connect<H, C>(
        config: &'a Config<'a, H, C>,
        transport: T,
        mut random: R,
    ) -> Result<Self, Error<T::Error>>
    where
        (H, C): Primitives<'a>,
    {
        let connection = Connection::first(config, None, false, &mut random);
        let connection = connection.map_err(Error::widen)?;
        let mut client = Self { connection, transport, random: PhantomData };
        client.handshake().map(|()| client)
    }

    /// Tells the server that no more data follows. It may still send some.
    pub fn close(&mut self) -> Result<(), Error<T::Error>> {
        self.connection.close().map_err(Error::widen)?;
        self.flush()
    }

    /// The application protocol that was agreed.
    pub fn alpn(&self) -> Option<&[u8]> {
        self.connection.alpn()
    }

    fn handshake(&mut self) -> Result<(), Error<T::Error>> {
        while !self.connection.is_established() {
            self.flush()?;
            self.receive()?;
        }
        self.flush()
    }

    /// Reads once. It takes no byte from the transport beyond the current record.
    fn receive(&mut self) -> Result<(), Error<T::Error>> {
        let len = match self.connection.incoming() {
            [] => 0,
            room => Error::progress(self.transport.read(room))?,
        };
        let received = self.connection.received(len);
        if received.is_err() {
            // The first error is the one to report, whether or not its alert gets out.
            _ = self.flush();
        }
        received.map_err(Error::widen)
    }

    fn drain(&mut self) -> Result<(), Error<T::Error>> {
        while let bytes @ [_, ..] = self.connection.outgoing().map_err(Error::widen)? {
            let len = Error::progress(self.transport.write(bytes))?;
            self.connection.sent(len);
        }
        Ok(())
    }
}

impl<T: Read + Write, R: TryCryptoRng> ErrorType for Client<'_, T, R> {
    type Error = Error<T::Error>;
}

impl<T: Read + Write, R: TryCryptoRng> Read for Client<'_, T, R> {
    /// Gives 0 only once the server has closed its direction.
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Self::Error> {
        loop {
            let len = self.connection.read(buffer).map_err(Error::widen)?;
            if len > 0 || buffer.is_empty() || self.connection.peer_closed() {
                return Ok(len);
            }
            self.flush()?;
            self.receive()?;
        }
    }
}

impl<T: Read + Write, R: TryCryptoRng> Write for Client<'_, T, R> {
    fn write(&mut self, data: &[u8]) -> Result<usize, Self::Error> {
        // Earlier bytes are sent first, so that if the transport fails, none of `data` was taken.
        self.drain()?;
        self.connection.write(data).map_err(Error::widen)
    }

    fn flush(&mut self) -> Result<(), Self::Error> {
        self.drain()?;
        self.transport.flush().map_err(Error::Transport)
    }
}
