//! A relay that cuts a TLS connection where a careless reader would not notice: after all its data.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    thread,
};

/// The length of an encrypted alert: two bytes, the content type and the tag.
const ALERT_LEN: usize = 2 + 1 + 16;

/// Relays one connection to this port, and gives its own. Each direction ends where its
/// close_notify would be.
pub(super) fn cutting(port: u16) -> io::Result<u16> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let own_port = listener.local_addr()?.port();
    thread::spawn(move || -> io::Result<()> {
        let (client, server) = (listener.accept()?.0, TcpStream::connect(("127.0.0.1", port))?);
        thread::scope(|scope| {
            scope.spawn(|| carry(&client, &server));
            carry(&server, &client)
        })
    });
    Ok(own_port)
}

fn carry(mut from: &TcpStream, mut to: &TcpStream) -> io::Result<()> {
    to.set_nodelay(true)?;
    let mut record = vec![0; 5];
    while from.read_exact(&mut record).is_ok() {
        let len = usize::from(u16::from_be_bytes([record[3], record[4]]));
        if len == ALERT_LEN {
            break;
        }
        from.take(len as u64).read_to_end(&mut record)?;
        to.write_all(&record)?;
        record.truncate(5);
    }
    to.shutdown(Shutdown::Write)?;
    // Closing with unread bytes would reset the connection, which is another error.
    io::copy(&mut from, &mut io::sink()).map(drop)
}
