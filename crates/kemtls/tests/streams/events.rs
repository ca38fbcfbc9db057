//! What the feature `tracing` reports.

use std::{
    fmt::Debug,
    io::{Read, Write},
    os::unix::net::UnixStream,
    sync::{Arc, Mutex},
    thread,
};

use kemtls::{Protocol, blocking::Stream};
use tracing::{Event, Metadata, Subscriber, field::Field, span};

use crate::kit::{Socket, builders, name};

/// Text that several threads add to: the key log's, or the events'.
#[derive(Clone, Default)]
struct Text(Arc<Mutex<String>>);

impl Write for Text {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().push_str(str::from_utf8(bytes).unwrap());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl Subscriber for Text {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target() == "kemtls"
    }

    fn event(&self, event: &Event<'_>) {
        event.record(&mut |field: &Field, value: &dyn Debug| {
            writeln!(self.clone(), "{field}={value:?}").unwrap();
        });
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

#[test]
fn events_tell_of_handshakes_and_cuts_and_hold_no_secret_and_no_data() {
    let (events, secrets) = (Text::default(), Text::default());
    // With a subscriber for this thread alone, another test's thread could disable an event for good.
    tracing::subscriber::set_global_default(events.clone()).unwrap();
    let ((client, server), (near, far)) = (builders(Protocol::Kemtls), UnixStream::connected());
    let (client, server) =
        (client.key_log(secrets.clone()).build().unwrap(), server.build().unwrap());
    let server =
        thread::spawn(move || Stream::accept(&server, far).unwrap().write_all(b"a password"));
    let mut stream = Stream::client(&client, &name(), near).unwrap();
    server.join().unwrap().unwrap();
    stream.read_to_end(&mut Vec::new()).unwrap_err();
    let forsaken = UnixStream::connected().0;
    Stream::client(&client, &name(), forsaken).unwrap_err();

    let (events, secrets) = (events.0.lock().unwrap().clone(), secrets.0.lock().unwrap());
    for told in ["handshake done", "protocol=kemtls", "without close_notify", "handshake failed"] {
        assert!(events.contains(told), "{told}");
    }
    assert!(!secrets.is_empty() && !events.contains("a password"));
    assert!(secrets.lines().all(|line| !events.contains(line.rsplit(' ').next().unwrap())));
}
