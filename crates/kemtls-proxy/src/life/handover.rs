//! What a process and its successor tell each other in an upgrade. Different releases speak this to
//! each other, so it may only grow.
//!
//! The successor starts with `KEMTLS_HANDOVER=1` in its environment, and a Unix stream socket as
//! its standard input. For each listening socket it reads one message there, and then the end of
//! the stream:
//!
//! ```text
//! u8 flags              the socket's descriptor comes with this byte
//! u32 length, bytes     the address, as the options spell it
//! u32 length, bytes     the listener's own ticket keys, or nothing
//! u32 length, bytes     for later releases; it is skipped
//! ```
//!
//! Once it is ready to accept, it answers with its process id as a u32. Numbers are big-endian.

use std::{
    env,
    io::{self, ErrorKind, IoSlice, IoSliceMut, Read, Write},
    mem::MaybeUninit,
    os::{
        fd::{AsFd, OwnedFd},
        unix::net,
    },
    process::{self, Command},
};

use kemtls::algorithms::SecretBytes;
use rustix::{
    cmsg_space,
    io::{FdFlags, fcntl_setfd},
    net::{
        RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
        SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
    },
    process::Pid,
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, Interest},
    net::UnixStream,
};

const VARIABLE: &str = "KEMTLS_HANDOVER";
const MAX_FIELD: usize = 1 << 24;

// The flags.
const OWNS_FILE: u8 = 1;
const IS_SERVING: u8 = 2;

/// What goes with one listening socket.
pub(super) struct Note {
    pub(super) listen: String,
    /// Whoever closes the socket last removes its file.
    pub(super) owns_file: bool,
    /// Some client could complete a handshake here.
    pub(super) is_serving: bool,
    pub(super) ticket_keys: SecretBytes,
}

/// The old process's end.
pub(super) struct Successor(UnixStream);

/// The new process's end.
pub(super) struct Predecessor(net::UnixStream);

impl Successor {
    /// Makes `command` start with the other end. Drop the command once it has started.
    pub(super) fn attach(command: &mut Command) -> io::Result<Self> {
        let (ours, theirs) = net::UnixStream::pair()?;
        command.env(VARIABLE, "1").stdin(OwnedFd::from(theirs));
        ours.set_nonblocking(true)?;
        UnixStream::from_std(ours).map(Self)
    }

    pub(super) async fn send(&mut self, socket: impl AsFd, note: &Note) -> io::Result<()> {
        let flags =
            [(u8::from(note.owns_file) * OWNS_FILE) | (u8::from(note.is_serving) * IS_SERVING)];
        let send_socket = || {
            let (mut room, sockets) =
                ([MaybeUninit::uninit(); cmsg_space!(ScmRights(1))], [socket.as_fd()]);
            let mut control = SendAncillaryBuffer::new(&mut room);
            control.push(SendAncillaryMessage::ScmRights(&sockets));
            Ok(sendmsg(&self.0, &[IoSlice::new(&flags)], &mut control, SendFlags::empty())?)
        };
        self.0.async_io(Interest::WRITABLE, send_socket).await?;
        for field in [note.listen.as_bytes(), &note.ticket_keys, &[]] {
            self.0.write_u32(field.len().try_into().map_err(io::Error::other)?).await?;
            self.0.write_all(field).await?;
        }
        Ok(())
    }

    /// Ends the messages, and waits for the successor's process id.
    pub(super) async fn ready(mut self) -> io::Result<Pid> {
        self.0.shutdown().await?;
        let id = self.0.read_u32().await?.try_into().ok().and_then(Pid::from_raw);
        Ok(id.ok_or(ErrorKind::InvalidData)?)
    }
}

impl Predecessor {
    /// The process that started this one for an upgrade, if any did.
    pub(super) fn find() -> io::Result<Option<Self>> {
        if env::var_os(VARIABLE).is_none() {
            return Ok(None);
        }
        Ok(Some(Self(io::stdin().as_fd().try_clone_to_owned()?.into())))
    }

    /// The next socket, until there are no more.
    pub(super) fn receive(&mut self) -> io::Result<Option<(OwnedFd, Note)>> {
        let (mut flags, mut room) = ([0], [MaybeUninit::uninit(); cmsg_space!(ScmRights(1))]);
        let mut control = RecvAncillaryBuffer::new(&mut room);
        let into = &mut [IoSliceMut::new(&mut flags)];
        if recvmsg(&self.0, into, &mut control, RecvFlags::empty())?.bytes == 0 {
            return Ok(None);
        }
        let socket = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmRights(mut sockets) => sockets.next(),
            _ => None,
        });
        let socket = socket.ok_or_else(|| io::Error::other("a descriptor did not arrive"))?;
        fcntl_setfd(&socket, FdFlags::CLOEXEC)?;
        let ([flags], listen, ticket_keys, _) =
            (flags, self.field()?, self.field()?, self.field()?);
        let note = Note {
            listen: String::from_utf8_lossy(&listen).into(),
            owns_file: flags & OWNS_FILE != 0,
            is_serving: flags & IS_SERVING != 0,
            ticket_keys,
        };
        Ok(Some((socket, note)))
    }

    pub(super) fn tell_ready(mut self) -> io::Result<()> {
        self.0.write_all(&process::id().to_be_bytes())
    }

    fn field(&mut self) -> io::Result<SecretBytes> {
        let mut len = [0; 4];
        self.0.read_exact(&mut len)?;
        let len = usize::try_from(u32::from_be_bytes(len)).ok().filter(|len| *len <= MAX_FIELD);
        let mut field = SecretBytes::zeroed(len.ok_or(ErrorKind::InvalidData)?);
        self.0.read_exact(&mut field).map(|()| field)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_message_keeps_the_bytes_that_other_releases_expect() {
        let (ours, mut theirs) = net::UnixStream::pair().unwrap();
        ours.set_nonblocking(true).unwrap();
        let mut successor = Successor(UnixStream::from_std(ours).unwrap());
        let (listen, ticket_keys) = (":443".into(), vec![7].into());
        let note = Note { listen, owns_file: false, is_serving: true, ticket_keys };
        successor.send(&theirs, &note).await.unwrap();
        theirs.write_all(&[0, 0, 1, 2]).unwrap();
        assert_eq!(successor.ready().await.unwrap().as_raw_pid(), 258);
        let mut bytes = Vec::new();
        theirs.read_to_end(&mut bytes).unwrap();
        assert_eq!(bytes, b"\x02\0\0\0\x04:443\0\0\0\x01\x07\0\0\0\0");
    }
}
