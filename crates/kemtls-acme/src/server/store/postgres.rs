//! The store's connection to PostgreSQL, over our own TLS.

use std::{
    io,
    net::IpAddr,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use kemtls::{ClientConfig, ServerName, TrustStore, tokio::Stream};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    runtime::Handle,
    task::AbortHandle,
};
use tokio_postgres::{
    Client, Config, Socket,
    config::{Host, SslMode},
    tls::{ChannelBinding, MakeTlsConnect, TlsConnect, TlsStream},
    types::{ToSql, Type},
};

use super::{Cell, Connection, Parameter, Row};
use crate::{Error, error::with_causes};

/// Replicas that start together migrate one after the other. The number spells "kemtls".
pub(super) const LOCK_SCHEMA: &str = "SELECT pg_advisory_xact_lock(118083372215411)";

/// Whatever the database's defaults, a commit is durable, and a frozen replica loses its locks.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = on; \
                     SET LOCAL idle_in_transaction_session_timeout = '60s'";

const TIME_LIMIT: Duration = Duration::from_secs(30);

pub(super) struct Source {
    config: Config,
    tls: Option<ClientConfig>,
    runtime: Handle,
}

impl Source {
    /// No message repeats the URL, which may hold a password.
    pub(super) fn new(url: &str, roots: Option<TrustStore>) -> Result<Self, Error> {
        check_user_part(url)?;
        // Here `require` checks the certificate and its name, as these do.
        let url = url.replace("sslmode=verify-full", "sslmode=require");
        let mut config =
            url.replace("sslmode=verify-ca", "sslmode=require").parse::<Config>().map_err(
                |error| Error::Settings(format!("the database's URL: {}", with_causes(&error))),
            )?;
        if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
            config.password(password);
        }
        let is_local = config.get_hostaddrs().iter().all(IpAddr::is_loopback)
            && config.get_hosts().iter().all(|host| match host {
                Host::Tcp(name) => {
                    name == "localhost" || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
                }
                #[cfg(unix)]
                Host::Unix(_) => true,
            });
        let tls = match (config.get_ssl_mode(), roots) {
            (SslMode::Disable, Some(_)) => {
                return Err(Error::Settings("the database has roots, but sslmode=disable".into()));
            }
            (SslMode::Disable, None) => None,
            (SslMode::Prefer, None) if is_local => None,
            (_, roots) => Some(roots.map_or_else(TrustStore::system, Ok)?),
        };
        config.ssl_mode(if tls.is_some() { SslMode::Require } else { SslMode::Disable });
        let tls = tls.map(|roots| ClientConfig::builder().trust(roots).build()).transpose()?;
        Ok(Self { config, tls, runtime: Handle::current() })
    }

    pub(super) fn connect(&self) -> Result<Postgres, Error> {
        let tls = Tls { config: self.tls.clone(), host: String::new() };
        let (client, driver) = wait(&self.runtime, self.config.connect(tls))?;
        let driver = self.runtime.spawn(driver).abort_handle();
        Ok(Postgres { client, driver, runtime: self.runtime.clone() })
    }
}

/// tokio-postgres ends the password at the first `@`. The rest of one would be looked up as a host,
/// or shown in a message.
fn check_user_part(url: &str) -> Result<(), Error> {
    let rest = url.split_once(':').and_then(|(_, rest)| rest.strip_prefix("//"));
    let problem = match rest.map(|rest| rest.split_once('@')) {
        None => "it must begin with postgres://",
        Some(Some((user, rest))) if rest.contains('@') || user.contains("password=") => {
            "only the @ before the host may stand as it is: write any other as %40"
        }
        Some(_) => return Ok(()),
    };
    Err(Error::Settings(format!("the database's URL: {problem}")))
}

pub(super) struct Postgres {
    client: Client,
    driver: AbortHandle,
    runtime: Handle,
}

impl Connection for Postgres {
    fn begin(&mut self) -> Result<(), Error> {
        self.run(BEGIN)
    }

    fn run(&mut self, sql: &str) -> Result<(), Error> {
        wait(&self.runtime, self.client.batch_execute(sql))
    }

    fn query(&mut self, sql: &str, parameters: &[Parameter<'_>]) -> Result<Vec<Row>, Error> {
        let typed = parameters.iter().map(|parameter| -> (&(dyn ToSql + Sync), Type) {
            match parameter {
                Parameter::Integer(integer) => (integer, Type::INT8),
                Parameter::Text(text) => (text, Type::TEXT),
            }
        });
        let rows = wait(&self.runtime, self.client.query_typed(sql, &typed.collect::<Vec<_>>()))?;
        let convert = |row: tokio_postgres::Row| {
            let cells = row.columns().iter().enumerate().map(|(index, column)| {
                match *column.type_() == Type::INT8 {
                    true => row.try_get(index).map(Cell::Integer),
                    false => row.try_get(index).map(Cell::Text),
                }
            });
            Ok(Row(cells.collect::<Result<Vec<_>, _>>().map_err(super::damaged)?.into_iter()))
        };
        rows.into_iter().map(convert).collect()
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

fn wait<T>(
    runtime: &Handle,
    work: impl Future<Output = Result<T, tokio_postgres::Error>>,
) -> Result<T, Error> {
    match runtime.block_on(async { tokio::time::timeout(TIME_LIMIT, work).await }) {
        Ok(outcome) => outcome.map_err(Error::Postgres),
        Err(_) => Err(Error::Database(format!("no answer within {TIME_LIMIT:?}"))),
    }
}

/// Our own TLS, in the shape that tokio-postgres takes.
struct Tls {
    config: Option<ClientConfig>,
    host: String,
}

impl MakeTlsConnect<Socket> for Tls {
    type Stream = Secured;
    type TlsConnect = Self;
    type Error = io::Error;

    fn make_tls_connect(&mut self, host: &str) -> io::Result<Self> {
        Ok(Self { config: self.config.clone(), host: host.into() })
    }
}

impl TlsConnect<Socket> for Tls {
    type Stream = Secured;
    type Error = Box<dyn std::error::Error + Send + Sync>;
    type Future = Pin<Box<dyn Future<Output = Result<Secured, Self::Error>> + Send>>;

    fn connect(self, socket: Socket) -> Self::Future {
        Box::pin(async move {
            let (config, name) = (self.config.ok_or("TLS is off")?, ServerName::parse(&self.host)?);
            Ok(Secured(Stream::client(&config, &name, socket).await?))
        })
    }
}

struct Secured(Stream<Socket>);

impl TlsStream for Secured {
    fn channel_binding(&self) -> ChannelBinding {
        ChannelBinding::none()
    }
}

impl AsyncRead for Secured {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Secured {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, data)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}
