//! The header's functions on a client's connection.

use core::{
    ffi::{c_char, c_int},
    ptr,
};

use kemtls_micro::pdk::{Connection, Error};

use crate::{
    arguments::{buffer, bytes, output, require},
    client::{Call, Client},
    status::{Status, status},
};

/// Succeeds if the connection is established and has nothing to send.
fn ready(connection: &mut Connection<'_>) -> Result<(), Status> {
    // This repeats any failure.
    connection.received(0)?;
    if !connection.outgoing()?.is_empty() {
        return Err(Status::WantWrite);
    }
    if connection.is_established() { Ok(()) } else { Err(Status::WantRead) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_micro_connect(
    client: *mut Client,
    memory: *mut u8,
    size: usize,
) -> c_int {
    // SAFETY: the header's contract. The old connection may have the same bytes, so it goes first.
    status(|| unsafe {
        let mut call = Call::begin(client)?;
        *call.slot() = None;
        let (client, start) = (client.addr(), memory.addr());
        require(
            client.wrapping_sub(start) >= size && start.wrapping_sub(client) >= size_of::<Client>(),
        )?;
        let memory = call.replace_memory(buffer(memory, size)?);
        *call.slot() = Some(Connection::new(call.config(), memory, &mut &call.fixed().board)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_micro_retry(client: *mut Client) -> c_int {
    // SAFETY: the header's contract.
    status(|| unsafe {
        let mut call = Call::begin(client)?;
        call.connection()?;
        let failed = call.slot().take_if(|it| it.can_retry()).ok_or(Status::NoRetry)?;
        *call.slot() = Some(failed.retry(&mut &call.fixed().board)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_micro_handshake(client: *mut Client) -> c_int {
    // SAFETY: the header's contract.
    status(|| unsafe { ready(Call::begin(client)?.connection()?) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_micro_outgoing(
    client: *mut Client,
    start: *mut *const u8,
    len: *mut usize,
) -> c_int {
    // SAFETY: the header's contract.
    status(|| unsafe {
        let (start, len) = (output(start, ptr::null()), output(len, 0));
        let (start, len, mut call) = (start?, len?, Call::begin(client)?);
        let outgoing = call.connection()?.outgoing()?;
        (*start, *len) = (outgoing.as_ptr(), outgoing.len());
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_micro_sent(client: *mut Client, len: usize) -> c_int {
    // SAFETY: the header's contract.
    status(|| unsafe {
        let mut call = Call::begin(client)?;
        let connection = call.connection()?;
        require(len <= connection.outgoing()?.len())?;
        connection.sent(len);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_micro_receive(
    client: *mut Client,
    start: *const u8,
    len: usize,
    taken: *mut usize,
) -> c_int {
    // SAFETY: the header's contract.
    status(|| unsafe {
        let (taken, arrived) = (output(taken, 0)?, bytes(start, len)?);
        *taken = Call::begin(client)?.connection()?.receive(arrived)?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_micro_read(
    client: *mut Client,
    start: *mut u8,
    size: usize,
    len: *mut usize,
) -> c_int {
    // SAFETY: the header's contract.
    status(|| unsafe {
        let (len, buffer) = (output(len, 0)?, buffer(start, size)?);
        // Its result would look like the end of the data.
        require(!buffer.is_empty())?;
        let mut call = Call::begin(client)?;
        let connection = call.connection()?;
        *len = connection.read(buffer)?;
        if *len > 0 || connection.peer_closed() {
            return Ok(());
        }
        ready(connection).and(Err(Status::WantRead))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_micro_write(
    client: *mut Client,
    start: *const u8,
    len: usize,
    taken: *mut usize,
) -> c_int {
    // SAFETY: the header's contract.
    status(|| unsafe {
        let (taken, data) = (output(taken, 0)?, bytes(start, len)?);
        let mut call = Call::begin(client)?;
        let connection = call.connection()?;
        ready(connection)?;
        *taken = connection.write(data)?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_micro_close(client: *mut Client) -> c_int {
    // SAFETY: the header's contract.
    status(|| unsafe { Ok(Call::begin(client)?.connection()?.close()?) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_micro_disconnect(client: *mut Client) -> c_int {
    // SAFETY: the header's contract.
    status(|| unsafe { Call::begin(client).map(|mut call| *call.slot() = None) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_micro_alpn(client: *mut Client, protocol: *mut *const c_char) -> c_int {
    // SAFETY: the header's contract.
    status(|| unsafe {
        let (protocol, mut call) = (output(protocol, ptr::null())?, Call::begin(client)?);
        let (offered, agreed) = (&call.fixed().protocols, call.connection()?.alpn());
        if let Some(name) = offered.iter().find(|name| Some(**name) == agreed) {
            *protocol = name.as_ptr().cast();
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_micro_alert(client: *mut Client, alert: *mut c_int) -> c_int {
    // SAFETY: the header's contract.
    status(|| unsafe {
        let number = output(alert, -1)?;
        let failure = Call::begin(client)?.connection()?.received(0);
        if let Err(Error::Protocol(kemtls_proto::Error::AlertReceived(alert))) = failure {
            *number = alert.0.into();
        }
        Ok(())
    })
}
