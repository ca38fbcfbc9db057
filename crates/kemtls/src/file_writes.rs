//! What a handshake leaves to be written: lines for the key log, and a chain for the cache.
//!
//! Writing can block, so a connection only collects this work. Whoever drives the connection runs
//! it, on a thread that may block.

use std::{
    io::Write,
    mem,
    sync::{Arc, Mutex},
};

use kemtls_util::{sync::lock, text::hex};

use crate::{Error, client::CacheWrite, trace::event};

#[derive(Default)]
pub(crate) struct FileWrites {
    pub(crate) key_log: Option<Arc<KeyLog>>,
    pub(crate) cache: Option<Box<CacheWrite>>,
}

impl FileWrites {
    /// Takes the work, if there is any.
    pub(crate) fn take(&mut self) -> Option<Self> {
        (self.key_log.is_some() || self.cache.is_some()).then(|| mem::take(self))
    }

    /// Does the work. An error is the cache's, and does no harm to the connection.
    pub(crate) fn run(self) -> Result<(), Error> {
        if let Some(key_log) = self.key_log {
            key_log.flush();
        }
        self.cache.map_or(Ok(()), |cache| cache.run()).inspect_err(|_error| {
            event!(WARN, error = %_error, "the server's chain could not be cached");
        })
    }
}

/// A configuration's log of secrets, in the format of `SSLKEYLOGFILE`.
pub(crate) struct KeyLog {
    /// This lock is never held during a write, so a handshake does not wait for the file.
    queue: Mutex<Vec<String>>,
    writer: Mutex<Box<dyn Write + Send>>,
}

impl KeyLog {
    pub(crate) fn new(writer: Box<dyn Write + Send>) -> Self {
        Self { queue: Mutex::default(), writer: Mutex::new(writer) }
    }

    pub(crate) fn queue(&self, label: &str, client_random: &[u8], secret: &[u8]) {
        let line = format!("{label} {} {}\n", hex(client_random), hex(secret));
        lock(&self.queue).push(line);
    }

    /// Returns once all lines that were queued before are written, by this call or by another.
    fn flush(&self) {
        let mut writer = lock(&self.writer);
        let lines = mem::take(&mut *lock(&self.queue));
        for line in lines {
            // A debugging aid that fails must not end a connection.
            let _ = writer.write_all(line.as_bytes()).and_then(|()| writer.flush());
        }
    }
}
