//! The C functions of a connection without I/O.

use std::{
    ffi::{c_char, c_int},
    mem, ptr,
};

use kemtls_bindings::{Cause, Error, Session, Step};

use crate::{
    arguments::{Output, bytes, invalid, output, required, room, text},
    config::Config,
    describe::Description,
    socket::SocketState,
    status::{Progress, free, status},
};

const CAN_REDIAL: u32 = 1;

/// The header's `kemtls_connection`.
pub(crate) struct Connection {
    pub(crate) session: Session,
    pub(crate) description: Option<Description>,
    pub(crate) socket: SocketState,
    /// Set during each call, so that it stays set after one that panicked.
    is_broken: bool,
}

impl Connection {
    pub(crate) fn new(session: Session, config: &Config) -> Box<Self> {
        let socket = SocketState::new(config.handshake_timeout);
        Box::new(Self { session, description: None, socket, is_broken: false })
    }

    /// Runs a call on C's connection, unless a panic has left that in an unknown state.
    pub(crate) fn enter<T>(
        connection: Option<&mut Self>,
        call: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let connection = required(connection, "connection")?;
        if mem::replace(&mut connection.is_broken, true) {
            return Err(Error::new(Cause::Internal, "an earlier call on this connection panicked"));
        }
        let result = call(connection);
        connection.is_broken = false;
        result
    }
}

/// Runs the body of a function that needs only the session, and cannot be left waiting.
fn on_session(
    connection: Option<&mut Connection>,
    call: impl FnOnce(&mut Session) -> Result<(), Error>,
) -> c_int {
    status(|| Connection::enter(connection, |it| call(&mut it.session)).map(|()| Progress::Done))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_client_new(
    config: Option<&Config>,
    name: *const c_char,
    flags: u32,
    connection: Output<'_, Option<Box<Connection>>>,
) -> c_int {
    status(|| {
        let connection = output(connection, "connection", None)?;
        // SAFETY: the header asks this of our caller.
        let (config, name) = (required(config, "config")?, unsafe { text(name, "name") }?);
        let session = match flags {
            0 => Session::client(config.client()?, name),
            CAN_REDIAL => Session::redialling_client(config.client()?, name),
            _ => Err(invalid(format!("`flags` is {flags}, and must be 0 or KEMTLS_CAN_REDIAL"))),
        };
        *connection = Some(Connection::new(session?, config));
        Ok(Progress::Done)
    })
}

#[unsafe(no_mangle)]
extern "C" fn kemtls_server_new(
    config: Option<&Config>,
    connection: Output<'_, Option<Box<Connection>>>,
) -> c_int {
    status(|| {
        let connection = output(connection, "connection", None)?;
        let config = required(config, "config")?;
        *connection = Some(Connection::new(Session::server(config.server()?), config));
        Ok(Progress::Done)
    })
}

#[unsafe(no_mangle)]
extern "C" fn kemtls_connection_free(connection: Option<Box<Connection>>) {
    free(connection);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_receive(
    connection: Option<&mut Connection>,
    start: *const u8,
    len: usize,
) -> c_int {
    on_session(connection, |session| {
        // SAFETY: the header asks this of our caller.
        session.receive(unsafe { bytes(start, len, "bytes") }?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn kemtls_receive_end(connection: Option<&mut Connection>) -> c_int {
    on_session(connection, |session| {
        session.end_input();
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn kemtls_outgoing(
    connection: Option<&mut Connection>,
    start: Output<'_, *const u8>,
    len: Output<'_, usize>,
) -> c_int {
    let (start, len) = (output(start, "bytes", ptr::null()), output(len, "len", 0));
    on_session(connection, |session| {
        let (start, len, outgoing) = (start?, len?, session.outgoing());
        // An empty slice has an address that points nowhere, and Go's runtime refuses to hold one.
        (*start, *len) =
            (outgoing.first().map_or(ptr::null(), |_| outgoing.as_ptr()), outgoing.len());
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn kemtls_sent(connection: Option<&mut Connection>, len: usize) -> c_int {
    on_session(connection, |session| {
        let outgoing = session.outgoing().len();
        if len > outgoing {
            return Err(invalid(format!("`len` is {len}, and only {outgoing} bytes are outgoing")));
        }
        session.sent(len);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn kemtls_handshake(connection: Option<&mut Connection>) -> c_int {
    status(|| {
        Ok(match Connection::enter(connection, |it| it.session.handshake())? {
            Step::Done => Progress::Done,
            Step::WantRead => Progress::WantRead,
            Step::Redial => Progress::Redial,
        })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_read(
    connection: Option<&mut Connection>,
    buffer: *mut u8,
    capacity: usize,
    len: Output<'_, usize>,
) -> c_int {
    status(|| {
        // SAFETY: the header asks this of our caller, and a read only writes to its buffer.
        let (len, buffer) = (output(len, "len", 0)?, unsafe { room(buffer, capacity, "buffer") }?);
        let read = Connection::enter(connection, |it| it.session.read(buffer))?;
        *len = read.unwrap_or(0);
        Ok(read.map_or(Progress::WantRead, |_| Progress::Done))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_write(
    connection: Option<&mut Connection>,
    data: *const u8,
    len: usize,
) -> c_int {
    // SAFETY: the header asks this of our caller.
    on_session(connection, |session| session.write(unsafe { bytes(data, len, "data") }?))
}

#[unsafe(no_mangle)]
extern "C" fn kemtls_close(connection: Option<&mut Connection>) -> c_int {
    on_session(connection, Session::close)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_export(
    connection: Option<&mut Connection>,
    label: *const c_char,
    context: *const u8,
    context_len: usize,
    out: *mut u8,
    out_len: usize,
) -> c_int {
    on_session(connection, |session| {
        // SAFETY: the header asks this of our caller, and the exporter only writes to `out`.
        let (label, context, out) = unsafe {
            (
                text(label, "label")?,
                bytes(context, context_len, "context")?,
                room(out, out_len, "out")?,
            )
        };
        Ok(session.connection().export(label.as_bytes(), context, out)?)
    })
}
