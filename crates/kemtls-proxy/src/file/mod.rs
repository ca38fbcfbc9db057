//! The configuration file.

mod origin;
mod table;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use kemtls::pki::LoadOptions;

pub(crate) use origin::Origin;
pub(crate) use table::Table;

use crate::{
    Error,
    net::Endpoint,
    options::{ProcessOptions, ServeOptions, TunnelOptions},
};
use origin::Source;

const VERSION: u64 = 1;

/// All that a process was told, by its flags or by a file.
#[derive(PartialEq)]
pub(crate) struct Plan {
    pub(crate) process: ProcessOptions,
    pub(crate) listeners: Vec<ListenerOptions>,
    /// The file's top level.
    pub(crate) origin: Origin,
}

#[derive(PartialEq)]
pub(crate) enum ListenerOptions {
    Serve(Box<ServeOptions>),
    Tunnel(Box<TunnelOptions>),
}

/// Which command reads a file.
#[derive(Clone, Copy)]
pub(crate) enum Command {
    Serve,
    Tunnel,
}

impl Plan {
    pub(crate) fn read(
        path: &Path,
        command: Command,
        load: LoadOptions<'_>,
    ) -> Result<Self, Error> {
        let source =
            Arc::new(Source { path: path.into(), text: load.read_text(path)?.to_string() });
        let mut table = Table::parse(&source)?;
        // Before any other key, which a later version may have added.
        let version = table.one("version", |text| match text.parse() {
            Ok(VERSION) => Ok(()),
            Ok(0) | Err(_) => Err(format!("expected {VERSION}")),
            Ok(_) => Err(format!("this file is for a newer kemtls; this one reads {VERSION}")),
        })?;
        let process = ProcessOptions::read(&mut table)?;
        let serve = table.tables("serve", |table| {
            ServeOptions::read(table).map(|options| ListenerOptions::Serve(options.into()))
        })?;
        let tunnel = table.tables("tunnel", |table| {
            TunnelOptions::read(table).map(|options| ListenerOptions::Tunnel(options.into()))
        })?;
        let origin = table.finish()?;

        let ((ours, listeners), (theirs, others)) = match command {
            Command::Serve => (("serve", serve), ("tunnel", tunnel)),
            Command::Tunnel => (("tunnel", tunnel), ("serve", serve)),
        };
        if version.is_none() {
            Err(origin.wrong("version", format!("the file must begin with version = {VERSION}")))
        } else if !others.is_empty() {
            Err(origin.wrong(theirs, format!("[[{theirs}]] is for `kemtls {theirs} --config`")))
        } else if listeners.is_empty() {
            Err(origin.wrong(ours, format!("there is no [[{ours}]] table")))
        } else {
            Self { process, listeners, origin }.checked()
        }
    }

    /// The keys, certificates and lists that it names.
    pub(crate) fn files(&self) -> Vec<&PathBuf> {
        let mut files = Vec::new();
        for listener in &self.listeners {
            match listener {
                ListenerOptions::Serve(options) => files.extend(options.files()),
                ListenerOptions::Tunnel(options) => files.extend(options.client.files()),
            }
        }
        files
    }

    /// Refuses addresses that could not all be listened on.
    pub(crate) fn checked(self) -> Result<Self, Error> {
        let mut taken: Vec<_> = self.process.metrics.iter().collect();
        let metrics = taken.iter().try_for_each(|address| address.check());
        metrics.map_err(|problem| self.origin.wrong("metrics", problem))?;
        for listener in &self.listeners {
            let address = listener.listen()?;
            address.check().map_err(|problem| listener.origin().wrong("listen", problem))?;
            if taken.contains(&address) && !address.takes_a_free_port() {
                return Err(listener.origin().wrong("listen", format!("{address} is used twice")));
            }
            taken.push(address);
        }
        Ok(self)
    }
}

impl ListenerOptions {
    pub(crate) fn listen(&self) -> Result<&Endpoint, Error> {
        let listen = match self {
            Self::Serve(options) => &options.listen,
            Self::Tunnel(options) => &options.listen,
        };
        listen.as_ref().ok_or_else(|| self.origin().missing("listen"))
    }

    pub(crate) fn origin(&self) -> &Origin {
        match self {
            Self::Serve(options) => &options.origin,
            Self::Tunnel(options) => &options.origin,
        }
    }
}
