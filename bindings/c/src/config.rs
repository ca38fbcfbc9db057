//! The C functions that make configurations from lists of options.

use std::{
    ffi::{c_char, c_int},
    time::Duration,
};

use kemtls::{ClientConfig, ServerConfig, defaults};
use kemtls_bindings::{Error, Options};

use crate::{
    arguments::{Output, invalid, output, required, strings},
    status::{Progress, free, status},
};

/// The header's `kemtls_config`.
pub(crate) struct Config {
    side: Side,
    pub(crate) handshake_timeout: Duration,
}

enum Side {
    Client(ClientConfig),
    Server(ServerConfig),
}

impl Config {
    pub(crate) fn client(&self) -> Result<&ClientConfig, Error> {
        match &self.side {
            Side::Client(config) => Ok(config),
            Side::Server(_) => Err(invalid("`config` is a server's, and a client's is needed")),
        }
    }

    pub(crate) fn server(&self) -> Result<&ServerConfig, Error> {
        match &self.side {
            Side::Server(config) => Ok(config),
            Side::Client(_) => Err(invalid("`config` is a client's, and a server's is needed")),
        }
    }
}

/// # Safety
/// `list` is as [`strings`] asks.
unsafe fn configure(
    list: *const *const c_char,
    config: Output<'_, Option<Box<Config>>>,
    build: impl FnOnce(&Options) -> Result<Side, Error>,
) -> c_int {
    status(|| {
        let (config, mut options) = (output(config, "config", None)?, Options::default());
        // SAFETY: the caller's promise.
        for pair in unsafe { strings(list) }.chunks(2) {
            // Ending the list here would silently drop this option and all behind it.
            let [name, value] = pair else { return Err(invalid("the last option has no value")) };
            options.set(&name.to_string_lossy(), value.to_bytes())?;
        }
        let handshake_timeout = options.handshake_timeout.unwrap_or(defaults::HANDSHAKE_TIMEOUT);
        *config = Some(Box::new(Config { side: build(&options)?, handshake_timeout }));
        Ok(Progress::Done)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_client_config(
    options: *const *const c_char,
    config: Output<'_, Option<Box<Config>>>,
) -> c_int {
    // SAFETY: the header asks the same of our caller.
    unsafe { configure(options, config, |options| options.client().map(Side::Client)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_server_config(
    options: *const *const c_char,
    config: Output<'_, Option<Box<Config>>>,
) -> c_int {
    // SAFETY: the header asks the same of our caller.
    unsafe { configure(options, config, |options| options.server().map(Side::Server)) }
}

#[unsafe(no_mangle)]
extern "C" fn kemtls_config_handshake_timeout(
    config: Option<&Config>,
    milliseconds: Output<'_, u64>,
) -> c_int {
    status(|| {
        let milliseconds = output(milliseconds, "milliseconds", 0)?;
        let limit = required(config, "config")?.handshake_timeout;
        *milliseconds = limit.as_millis().try_into().unwrap_or(u64::MAX);
        Ok(Progress::Done)
    })
}

#[unsafe(no_mangle)]
extern "C" fn kemtls_config_free(config: Option<Box<Config>>) {
    free(config);
}
