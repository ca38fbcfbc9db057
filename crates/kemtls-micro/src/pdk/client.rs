//! The engine, driven over a blocking transport with one record's buffer each way.

use alloc::boxed::Box;
use core::{marker::PhantomData, ops::Range};

use embedded_io::{ErrorType, Read, Write};
use kemtls_proto::{Alert, Connection, Misbehaviour, Output};
use kemtls_traits::SecretBytes;
use rand_core::TryCryptoRng;

use super::{
    Config, Error,
    config::{Device, Generator},
};

/// An established connection, to read from and write to.
///
/// What is written waits in a buffer until the next write, flush, read or close. Any time limit
/// is the transport's.
pub struct Client<'a, T: Read + Write, R: TryCryptoRng> {
    /// It is boxed, since each move of a client would otherwise take its size in stack again.
    engine: Box<Connection<Device<'a, R>>>,
    wire: Wire<T>,
    incoming: SecretBytes,
    /// How much of the next record has come.
    filled: usize,
    /// The data of the last record that is still to be read.
    unread: Range<usize>,
}

impl<'a, T: Read + Write, R: TryCryptoRng> Client<'a, T, R> {
    /// Runs the handshake. When it returns, the server has proved that it holds its key.
    ///
    /// Everything rests on `random`: it must be a hardware source, or a generator that one seeded
    /// since the last reset.
    pub fn connect(
        config: &'a Config<'a>,
        transport: T,
        random: R,
    ) -> Result<Self, Error<T::Error>> {
        let outgoing = SecretBytes::zeroed(config.outgoing_len());
        let mut wire = Wire { transport, outgoing, unsent: 0..0, failure: None };
        let incoming = SecretBytes::zeroed(config.incoming_len());
        let engine = Self::start(config, random, &mut wire);
        let engine = wire.explain(engine)?;
        let mut client = Self { engine, wire, incoming, filled: 0, unread: 0..0 };
        while !client.engine.is_established() {
            match client.receive_record() {
                Err(error) if config.names_certificate() && is_refusal_of_name(&error) => {
                    config.set_kept(false);
                    return Err(Error::CertificateNotKept);
                }
                received => received?,
            }
        }
        client.flush()?;
        Ok(client)
    }

    /// As [`connect`](Self::connect), over a new transport from `dial`. From the second handshake of
    /// `config` on, this names our certificate instead of sending it. It dials once more if the
    /// server has lost the certificate.
    pub fn connect_with(
        config: &'a Config<'a>,
        mut dial: impl FnMut() -> Result<(T, R), T::Error>,
    ) -> Result<Self, Error<T::Error>> {
        config.set_kept(config.is_kept());
        let mut attempt = || {
            let (transport, random) = dial().map_err(Error::Transport)?;
            Self::connect(config, transport, random)
        };
        match attempt() {
            Err(Error::CertificateNotKept) => attempt(),
            outcome => outcome,
        }
    }

    /// Tells the server that no more data follows. It may still send some.
    pub fn close(&mut self) -> Result<(), Error<T::Error>> {
        self.wire.drain()?;
        let closed = self.engine.close(&mut self.wire);
        self.wire.explain(closed)?;
        self.flush()
    }

    /// Not inlined, so that its frame is gone when the server answers.
    #[inline(never)]
    fn start(
        config: &'a Config<'a>,
        random: R,
        wire: &mut Wire<T>,
    ) -> Result<Box<Connection<Device<'a, R>>>, kemtls_proto::Error> {
        Connection::client(Device(config, PhantomData), Generator(random), wire).map(Box::new)
    }

    /// Reads and handles one record. It takes no byte from the transport beyond that record.
    fn receive_record(&mut self) -> Result<(), Error<T::Error>> {
        self.flush()?;
        loop {
            let record = self.incoming.get_mut(..self.filled).unwrap_or_default();
            let received = self.engine.receive(record, &mut self.wire);
            if received.is_err() {
                // The first error is the one to report, whether or not its alert gets out.
                let _ = self.flush();
            }
            let received = self.wire.explain(received)?;
            if received.needed == 0 {
                (self.filled, self.unread) = (0, received.data);
                return Ok(());
            }
            let too_large =
                Error::RecordTooLarge { size: received.needed, max: self.incoming.len() };
            let room = self.incoming.get_mut(self.filled..received.needed).ok_or(too_large)?;
            match self.wire.transport.read(room).map_err(Error::Transport)? {
                0 => return Err(Error::Truncated),
                len => self.filled += len,
            }
        }
    }
}

/// A server that lacks our certificate sends a Finished that we cannot verify. One that keeps none
/// declines the stored key, or cannot parse the short form. A failure of the transport says nothing.
fn is_refusal_of_name<E>(error: &Error<E>) -> bool {
    use kemtls_proto::Error::{AlertReceived, Misbehaved};
    matches!(
        error,
        Error::KeyDeclined
            | Error::Protocol(
                Misbehaved { reason: Misbehaviour::WrongFinished, .. }
                    | AlertReceived(Alert::DECODE_ERROR)
            )
    )
}

impl<T: Read + Write, R: TryCryptoRng> ErrorType for Client<'_, T, R> {
    type Error = Error<T::Error>;
}

impl<T: Read + Write, R: TryCryptoRng> Read for Client<'_, T, R> {
    /// Gives 0 only once the server has closed its direction.
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Self::Error> {
        while self.unread.is_empty() && !buffer.is_empty() && !self.engine.peer_closed() {
            self.receive_record()?;
        }
        let data = self.incoming.get(self.unread.clone()).unwrap_or_default();
        let len = data.len().min(buffer.len());
        buffer.iter_mut().zip(data).for_each(|(to, from)| *to = *from);
        self.unread.start += len;
        Ok(len)
    }
}

impl<T: Read + Write, R: TryCryptoRng> Write for Client<'_, T, R> {
    fn write(&mut self, data: &[u8]) -> Result<usize, Self::Error> {
        // Earlier bytes are sent first, so that if the transport fails, none of `data` was taken.
        self.wire.drain()?;
        let part = data.get(..self.engine.context().0.fragment()).unwrap_or(data);
        let sent = self.engine.send(part, &mut self.wire);
        self.wire.explain(sent).map(|()| part.len())
    }

    fn flush(&mut self) -> Result<(), Self::Error> {
        self.wire.drain()?;
        self.wire.transport.flush().map_err(Error::Transport)
    }
}

/// The transport, with a buffer for the one record that is being sent.
struct Wire<T: Write> {
    transport: T,
    outgoing: SecretBytes,
    unsent: Range<usize>,
    /// The transport's error from within [`Output::append`], which can report only `OutputFailed`.
    failure: Option<Error<T::Error>>,
}

impl<T: Write> Wire<T> {
    fn drain(&mut self) -> Result<(), Error<T::Error>> {
        while let Some(bytes @ [_, ..]) = self.outgoing.get(self.unsent.clone()) {
            match self.transport.write(bytes).map_err(Error::Transport)? {
                0 => return Err(Error::Truncated),
                len => self.unsent.start += len,
            }
        }
        Ok(())
    }

    fn explain<V>(&mut self, result: Result<V, kemtls_proto::Error>) -> Result<V, Error<T::Error>> {
        result.map_err(|error| self.failure.take().unwrap_or_else(|| error.into()))
    }
}

impl<T: Write> Output for Wire<T> {
    fn append(&mut self, len: usize) -> Result<&mut [u8], kemtls_proto::Error> {
        if let Err(failure) = self.drain() {
            self.failure = Some(failure);
            return Err(kemtls_proto::Error::OutputFailed);
        }
        let room = self.outgoing.get_mut(..len).ok_or(kemtls_proto::Error::OutputFailed)?;
        self.unsent = 0..len;
        Ok(room)
    }
}
