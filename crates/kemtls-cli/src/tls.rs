//! The options that `serve` and `connect` share.

use std::{
    env,
    fmt::Display,
    fs::File,
    path::PathBuf,
    time::{Duration, SystemTime},
};

use kemtls::{Builder, Error, Identity};
use kemtls_pki::{LoadOptions, Usage, format_time};

use crate::{
    failure::{Failure, describe},
    options, output,
};

#[derive(clap::Args)]
#[group(id = "tls")]
pub(crate) struct Args {
    /// Our certificate chain; repeat it, with --key, to have the best one chosen for each peer
    #[arg(long, value_name = "FILE")]
    cert: Vec<PathBuf>,
    /// The private key of each --cert, in the same order
    #[arg(long, value_name = "FILE")]
    key: Vec<PathBuf>,
    /// Key exchange groups, preferred first [default: all standard ones]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    groups: Option<Vec<String>>,
    /// Cipher suites, preferred first [default: all three]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    cipher_suites: Option<Vec<String>>,
    /// Application protocols, preferred first
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    alpn: Vec<String>,
    /// The largest handshake message to take [default: 128KiB]
    #[arg(long, value_name = "SIZE", value_parser = options::size, help_heading = "Limits")]
    max_message_size: Option<u64>,
    /// The largest Certificate message to take where Classic McEliece is offered [default: 2MiB,
    /// or --max-message-size if that is given]
    #[arg(long, value_name = "SIZE", value_parser = options::size, help_heading = "Limits")]
    max_certificate_size: Option<u64>,
    /// The most certificates in a chain
    #[arg(long, value_name = "N", default_value_t = LoadOptions::DEFAULT_MAX_CHAIN, help_heading = "Limits")]
    max_chain: usize,
    /// How long a handshake may take, in ms, s, m or h
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = duration, help_heading = "Limits")]
    handshake_timeout: Duration,
    /// How long a connection may stand still once one direction is closed
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = duration, help_heading = "Limits")]
    pub(crate) half_close_timeout: Duration,
}

impl Args {
    pub(crate) fn has_certificate(&self) -> bool {
        !self.cert.is_empty()
    }

    pub(crate) fn apply<C>(
        &self,
        mut builder: Builder<C>,
        side: Usage,
        load: LoadOptions<'_>,
    ) -> Result<Builder<C>, Failure> {
        if self.cert.len() != self.key.len() {
            let (certs, keys) = (self.cert.len(), self.key.len());
            return Err(Failure::usage(format_args!(
                "each --cert needs its --key, but there are {certs} --cert and {keys} --key"
            )));
        }
        if let Some(groups) = &self.groups {
            // A wrong call is reported before any file is read.
            groups.iter().try_for_each(|name| kemtls::ALGORITHMS.group(name).map(drop))?;
            builder = builder.groups(groups);
        }
        if let Some(suites) = &self.cipher_suites {
            builder = builder.cipher_suites(suites);
        }
        for (cert, key) in self.cert.iter().zip(&self.key) {
            // A limit that is lowered for peers must not refuse our own chain.
            let load = load.max_chain(self.max_chain.max(LoadOptions::DEFAULT_MAX_CHAIN));
            let identity = Identity::load_with(cert, key, load)?;
            check_usage(&identity, side, &cert.display())?;
            warn_unless_valid(&identity, &cert.display());
            builder = builder.identity(identity);
        }
        if let Some(log) = key_log()? {
            builder = builder.key_log(log);
        }
        if let Some(bytes) = self.max_message_size {
            builder = builder.max_message_size(bytes.try_into().unwrap_or(usize::MAX));
        }
        if let Some(bytes) = self.max_certificate_size {
            builder = builder.max_certificate_size(bytes.try_into().unwrap_or(usize::MAX));
        }
        Ok(builder
            .alpn(&self.alpn)
            .max_chain(self.max_chain)
            .handshake_timeout(self.handshake_timeout)
            .half_close_timeout(self.half_close_timeout))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Pki(error) => error.into(),
            Error::UnknownAlgorithm(error) => error.into(),
            Error::Config(_) => Self::usage(error),
            _ => Self::new(describe(&error)),
        }
    }
}

pub(crate) fn runtime(
    mut builder: tokio::runtime::Builder,
) -> Result<tokio::runtime::Runtime, Failure> {
    builder
        .enable_all()
        .build()
        .map_err(|error| Failure::new(format_args!("cannot start: {error}")))
}

fn check_usage(identity: &Identity, side: Usage, file: &dyn Display) -> Result<(), Failure> {
    let problem = |side| {
        format!(
            "{file} is not for a {side}: its extended key usage does not allow that\n  \
             `kemtls ca issue --usage {side}` makes one that is"
        )
    };
    match side {
        _ if identity.allows(side) => {}
        // Whether that matters is for the server, and not all of them look.
        Usage::Client => output::note(format_args!("warning: {}", problem("client"))),
        _ => return Err(Failure::new(problem("server"))),
    }
    Ok(())
}

/// Peers that pin the key can still use such a certificate, so it is not refused.
fn warn_unless_valid(identity: &Identity, file: &dyn Display) {
    let now = SystemTime::now();
    if now > identity.not_after() {
        output::note(format_args!(
            "warning: {file} expired at {}",
            format_time(identity.not_after())
        ));
    } else if now < identity.not_before() {
        output::note(format_args!(
            "warning: {file} is not valid before {}",
            format_time(identity.not_before())
        ));
    }
}

fn key_log() -> Result<Option<File>, Failure> {
    let Some(path) = env::var_os("SSLKEYLOGFILE").filter(|path| !path.is_empty()) else {
        return Ok(None);
    };
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let shown = path.display();
    let file = options.append(true).create(true).open(&path);
    let file = file.map_err(|error| {
        Failure::new(format_args!("cannot write SSLKEYLOGFILE {shown}: {error}"))
    })?;
    output::note(format_args!("warning: traffic secrets are written to {shown} (SSLKEYLOGFILE)"));
    Ok(Some(file))
}

/// Reads a time such as `500ms`, `10s` or `2m`. A bare number is seconds.
fn duration(text: &str) -> Result<Duration, &'static str> {
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let unit = match text.strip_prefix(number).unwrap_or_default() {
        "ms" => 0.001,
        "" | "s" => 1.0,
        "m" | "min" => 60.0,
        "h" => 3600.0,
        _ => return Err("the unit must be ms, s, m or h"),
    };
    let time =
        number.trim().parse().ok().and_then(|n: f64| Duration::try_from_secs_f64(n * unit).ok());
    time.filter(|time| !time.is_zero()).ok_or("expected a time above zero, such as 500ms or 10s")
}
