//! The core, driven over an asynchronous transport.

use embedded_io_async::{ErrorType, Read, Write};
use rand_core::TryCryptoRng;

use super::{Config, Connection, Error, Memory, Primitives, error::Failures};

/// An established connection, as [`Client`](super::Client) is, over `embedded-io-async`.
///
/// `read`, `write`, `flush` and `close` can be cancelled if the transport's own calls can: a future
/// that is dropped has taken and lost no byte, and the next call goes on where it stopped. Dropping
/// [`dial`](Self::dial) gives the handshake up. A computation does not yield to other tasks.
pub struct AsyncClient<'a, T: Read + Write> {
    connection: Connection<'a>,
    transport: T,
}

impl<'a, T: Read + Write> AsyncClient<'a, T> {
    /// As [`Client::dial`](super::Client::dial).
    pub async fn dial<H, C>(
        config: &'a Config<'a, H, C>,
        memory: impl Into<Option<&'a mut Memory>>,
        transport: T,
        mut random: impl TryCryptoRng,
        mut open: impl AsyncFnMut(&mut T) -> Result<(), T::Error>,
    ) -> Result<Self, Error<T::Error>>
    where
        (H, C): Primitives<'a>,
    {
        let connection = Connection::new(config, memory, &mut random).map_err(Error::widen)?;
        let (mut client, mut failures) = (Self { connection, transport }, Failures::default());
        loop {
            open(&mut client.transport).await.map_err(Error::Transport)?;
            let Err(error) = client.handshake().await else { return Ok(client) };
            failures.note(error, &client.connection)?;
            client.connection = client.connection.retry(&mut random).map_err(Error::widen)?;
        }
    }

    /// Tells the server that no more data follows. It may still send some.
    pub async fn close(&mut self) -> Result<(), Error<T::Error>> {
        self.connection.close().map_err(Error::widen)?;
        self.flush().await
    }

    /// The application protocol that was agreed.
    pub fn alpn(&self) -> Option<&[u8]> {
        self.connection.alpn()
    }

    async fn handshake(&mut self) -> Result<(), Error<T::Error>> {
        while !self.connection.is_established() {
            self.exchange().await?;
        }
        self.flush().await
    }

    /// Sends all that waits, and then reads once.
    async fn exchange(&mut self) -> Result<(), Error<T::Error>> {
        self.flush().await?;
        let len = match self.connection.incoming() {
            [] => 0,
            room => Error::progress(self.transport.read(room).await)?,
        };
        let received = self.connection.received(len);
        if received.is_err() {
            // The connection keeps the error, should this be cancelled.
            _ = self.flush().await;
        }
        received.map_err(Error::widen)
    }

    async fn drain(&mut self) -> Result<(), Error<T::Error>> {
        while let bytes @ [_, ..] = self.connection.outgoing().map_err(Error::widen)? {
            let len = Error::progress(self.transport.write(bytes).await)?;
            self.connection.sent(len);
        }
        Ok(())
    }
}

impl<T: Read + Write> ErrorType for AsyncClient<'_, T> {
    type Error = Error<T::Error>;
}

impl<T: Read + Write> Read for AsyncClient<'_, T> {
    /// Gives 0 only once the server has closed its direction.
    async fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Self::Error> {
        loop {
            match self.connection.read(buffer).map_err(Error::widen)? {
                0 if !buffer.is_empty() && !self.connection.peer_closed() => {
                    self.exchange().await?
                }
                len => return Ok(len),
            }
        }
    }
}

impl<T: Read + Write> Write for AsyncClient<'_, T> {
    async fn write(&mut self, data: &[u8]) -> Result<usize, Self::Error> {
        // Nothing is awaited once `data` is taken.
        self.drain().await?;
        self.connection.write(data).map_err(Error::widen)
    }

    async fn flush(&mut self) -> Result<(), Self::Error> {
        self.drain().await?;
        self.transport.flush().await.map_err(Error::Transport)
    }
}
