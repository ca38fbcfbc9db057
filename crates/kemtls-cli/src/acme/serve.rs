//! `acme serve`, `acme bind` and `acme unbind`: the commands of the CA's operator.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    path::PathBuf,
    time::Duration,
};

use clap::builder::RangedU64ValueParser;
use kemtls::TrustStore;
use kemtls_acme::server::{self, Hostname, NamePattern, Network, Server, Settings};
use kemtls_pki::LoadOptions;
use kemtls_proxy::{Log, plan::Endpoint};
use serde_json::json;
use tokio::{
    net::TcpListener,
    runtime::Builder,
    signal::unix::{SignalKind, signal},
};

use super::metrics::Metrics;
use crate::{
    ca, csr,
    failure::Failure,
    options::values::{MessageSize, Size, Time},
    output,
    runtime::{self, cannot_start},
};

#[derive(clap::Args)]
struct Storage {
    /// The CA's folder, from `kemtls ca init`
    dir: PathBuf,
    /// postgres://USER@HOST/NAME, which replicas can share, or sqlite:FILE; a password may be in
    /// PGPASSWORD [default: DIR/acme.sqlite]
    #[arg(long, value_name = "URL")]
    database: Option<String>,
    /// The roots of PostgreSQL's certificate [default: the system's; no TLS on this machine]
    #[arg(long, value_name = "FILE", requires = "database")]
    database_ca: Option<PathBuf>,
}

#[derive(clap::Args)]
pub(crate) struct Serve {
    #[command(flatten)]
    storage: Storage,
    /// Where to listen, such as 127.0.0.1:14000, or :443 for every address; port 0 takes a free one
    #[arg(long, value_name = "ADDR")]
    listen: Endpoint,
    /// What any account may order: a name, *.DOMAIN for all below a domain, or addresses
    #[arg(long, value_name = "NAME", num_args = 1.., value_delimiter = ',', required_unless_present = "require_binding")]
    allow: Vec<NamePattern>,
    /// Take only accounts that have a key from `kemtls acme bind`
    #[arg(long)]
    require_binding: bool,
    /// Loopback, link-local and private networks that validation may dial
    #[arg(long, value_name = "CIDR", num_args = 1.., value_delimiter = ',')]
    allow_network: Vec<Network>,
    /// The port that http-01 dials
    #[arg(long, value_name = "N", default_value_t = 80, value_parser = clap::value_parser!(u16).range(1..))]
    http_port: u16,
    /// The port that a redirect of http-01 to HTTPS may lead to
    #[arg(long, value_name = "N", default_value_t = 443, value_parser = clap::value_parser!(u16).range(1..))]
    https_port: u16,
    /// The port that tls-alpn-01 dials
    #[arg(long, value_name = "N", default_value_t = 443, value_parser = clap::value_parser!(u16).range(1..))]
    tls_port: u16,
    /// The name server that validation asks, as 10.0.0.2 or 127.0.0.1:8053 [default: the system's]
    #[arg(long, value_name = "ADDR", value_parser = name_server)]
    resolver: Option<SocketAddr>,
    /// The names by which clients reach this server, besides the address of --listen; give a port
    /// if a balancer takes them on one that is neither ours nor 443
    #[arg(long, value_name = "NAME[:PORT]", num_args = 1.., value_delimiter = ',')]
    hostname: Vec<Hostname>,
    /// Answer GET /metrics (Prometheus) and GET /health here, in plain HTTP
    #[arg(long, value_name = "ADDR")]
    metrics: Option<Endpoint>,
    /// The chain for HTTPS, where clients could not check one from this CA
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Each certificate")]
    terms: ca::issue::Terms,
    #[command(flatten)]
    proofs: csr::Proofs,
    #[command(flatten, next_help_heading = "Limits")]
    limits: Limits,
}

#[derive(clap::Args)]
#[group(id = "acme-limits")]
struct Limits {
    /// The largest body of a request
    #[arg(long, value_name = "SIZE", default_value_t = Size(defaults().max_body_size))]
    max_body_size: Size,
    /// The largest handshake message to take
    #[arg(long, value_name = "SIZE", default_value_t = MessageSize(defaults().max_message_size))]
    max_message_size: MessageSize,
    /// The most names in an order
    #[arg(long, value_name = "N", value_parser = count(), default_value_t = defaults().max_names)]
    max_names: usize,
    /// The most open connections; at the limit, the address with the most gives way to others
    #[arg(long, value_name = "N", value_parser = count(), default_value_t = defaults().max_connections)]
    max_connections: usize,
    /// The most proofs that are checked at once [default: one for each core]
    #[arg(long, value_name = "N")]
    max_proofs: Option<std::num::NonZeroUsize>,
    /// The most new accounts from one address
    #[arg(long, value_name = "N", default_value_t = defaults().max_accounts_per_hour)]
    max_accounts_per_hour: u32,
    /// The most requests from one address that are signed by a key without an account
    #[arg(long, value_name = "N", default_value_t = defaults().max_anonymous_per_hour)]
    max_anonymous_per_hour: u32,
    /// The most orders of one account
    #[arg(long, value_name = "N", default_value_t = defaults().max_orders_per_hour)]
    max_orders_per_hour: u32,
    /// The most failed validations and refused certificate requests of one account
    #[arg(long, value_name = "N", default_value_t = defaults().max_failures_per_hour)]
    max_failures_per_hour: u32,
    /// How long a handshake may take
    #[arg(long, value_name = "TIME", default_value_t = Time(defaults().handshake_timeout))]
    handshake_timeout: Time,
    /// How long a request's head may take to arrive, and then its body
    #[arg(long, value_name = "TIME", default_value_t = Time(defaults().request_timeout))]
    request_timeout: Time,
    /// How long one validation may take
    #[arg(long, value_name = "TIME", default_value_t = Time(defaults().validation_timeout))]
    validation_timeout: Time,
}

#[derive(clap::Args)]
pub(crate) struct Bind {
    #[command(flatten)]
    storage: Storage,
    /// What the account may order, besides what `serve --allow` opens to all; '*' is any DNS name
    #[arg(long, value_name = "NAME", num_args = 1.., value_delimiter = ',', required = true)]
    allow: Vec<NamePattern>,
    /// Print a JSON object with `kid` and `hmac_key`
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub(crate) struct Unbind {
    #[command(flatten)]
    storage: Storage,
    /// The key's identifier, as `bind` printed it
    kid: String,
}

pub(super) fn serve(args: Serve, load: LoadOptions<'static>) -> Result<(), Failure> {
    let mut settings = Settings::new(args.storage.open(load)?);
    settings.allow = args.allow;
    settings.require_binding = args.require_binding;
    settings.allow_networks = args.allow_network;
    settings.http_port = args.http_port;
    settings.https_port = args.https_port;
    settings.tls_port = args.tls_port;
    settings.resolver = args.resolver;
    settings.terms = args.terms.for_the_ca();
    settings.requests = args.proofs.policy();
    settings.hostnames = args.hostname;
    settings.tls_files = args.tls_cert.zip(args.tls_key);
    settings.limits = args.limits.for_the_server();

    let runtime = runtime::build(Builder::new_multi_thread())?;
    let log = Log::plain().map_err(cannot_start)?;
    let outcome = runtime.block_on(serve_until_stopped(&args.listen, args.metrics, settings, &log));
    // What is cut short here was not answered, and its client will ask again.
    runtime.shutdown_timeout(Duration::from_secs(2));
    log.flush();
    outcome
}

async fn serve_until_stopped(
    listen: &Endpoint,
    metrics: Option<Endpoint>,
    mut settings: Settings,
    log: &Log,
) -> Result<(), Failure> {
    let listen_for = |kind| signal(kind).map_err(cannot_start);
    // Log rotation and service managers send these. Files are read again unasked, so it is enough
    // that they have a handler.
    let _harmless = [listen_for(SignalKind::hangup())?, listen_for(SignalKind::user_defined1())?];

    let failed =
        |at: &Endpoint, error| Failure::new(format_args!("cannot listen on {at}: {error}"));
    let listener = match listen {
        Endpoint::Tcp(address) => {
            TcpListener::bind((address.host().as_str(), address.port())).await
        }
        // The second is for a system without IPv6.
        Endpoint::Wildcard(port) => {
            let all = [Ipv6Addr::UNSPECIFIED.into(), Ipv4Addr::UNSPECIFIED.into()];
            TcpListener::bind(all.map(|ip| SocketAddr::new(ip, *port)).as_slice()).await
        }
        Endpoint::Unix(_) => return Err(Failure::usage("a CA needs a TCP port for --listen")),
    };
    let listener = listener.map_err(|error| failed(listen, error))?;
    let address = listener.local_addr().map_err(|error| failed(listen, error))?;
    if let Endpoint::Tcp(given) = listen
        && given.host().dns_name().is_some()
    {
        settings.hostnames.push(Hostname::new(given.host().clone(), address.port()));
    }
    let events = log.clone();
    let mut server = Server::new(listener, settings, move |line| events.push(line)).await?;
    let mut terminate = listen_for(SignalKind::terminate())?;
    let mut interrupt = listen_for(SignalKind::interrupt())?;
    if let Some(endpoint) = &metrics {
        let metrics = Metrics { monitor: server.monitor(), log: log.clone() };
        let taken = kemtls_proxy::serve_monitor(endpoint, metrics).await;
        let taken = taken.map_err(|error| failed(endpoint, error))?;
        log.push(&format!("metrics and health on {taken}"));
    }
    log.push(&format!("listening on {address}\ndirectory at {}", server.directory()));
    tokio::select! {
        never = server.run() => match never {},
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    Ok(server.stop().await?)
}

pub(super) fn bind(args: Bind, load: LoadOptions<'static>) -> Result<(), Failure> {
    let binding = server::bind(args.storage.open(load)?, &args.allow);
    let binding = runtime::build(Builder::new_current_thread())?.block_on(binding)?;
    let (kid, key) = (binding.kid(), binding.hmac_key());
    if args.json {
        return output::print_json(&json!({"kid": kid, "hmac_key": key}));
    }
    let names: Vec<_> = args.allow.iter().map(ToString::to_string).collect();
    output::print(&output::fields(
        "Made a binding for one account; keep its key secret",
        &[("names", names.join(", ")), ("kid", kid.into()), ("HMAC key", key.into())],
    ))
}

pub(super) fn unbind(args: Unbind, load: LoadOptions<'static>) -> Result<(), Failure> {
    let unbinding = server::unbind(args.storage.open(load)?, &args.kid);
    runtime::build(Builder::new_current_thread())?.block_on(unbinding)?;
    output::print("Withdrew the binding; its certificates stay valid until `kemtls ca revoke`\n")
}

impl Storage {
    fn open(self, load: LoadOptions<'static>) -> Result<server::Storage, Failure> {
        let mut storage = server::Storage::new(self.dir);
        storage.database = self.database;
        storage.database_roots =
            self.database_ca.map(|file| TrustStore::load_with(file, load)).transpose()?;
        storage.load = load;
        Ok(storage)
    }
}

impl Limits {
    fn for_the_server(&self) -> server::Limits {
        let mut limits = defaults();
        limits.max_body_size = self.max_body_size.0;
        limits.max_message_size = self.max_message_size.0;
        limits.handshake_timeout = self.handshake_timeout.0;
        limits.max_names = self.max_names;
        limits.max_connections = self.max_connections;
        limits.max_proofs = self.max_proofs.map_or(limits.max_proofs, usize::from);
        limits.max_accounts_per_hour = self.max_accounts_per_hour;
        limits.max_anonymous_per_hour = self.max_anonymous_per_hour;
        limits.max_orders_per_hour = self.max_orders_per_hour;
        limits.max_failures_per_hour = self.max_failures_per_hour;
        limits.request_timeout = self.request_timeout.0;
        limits.validation_timeout = self.validation_timeout.0;
        limits
    }
}

fn defaults() -> server::Limits {
    server::Limits::default()
}

/// Parses a limit above zero. With a limit of 0 the server would start and refuse everyone.
fn count() -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..)
}

fn name_server(text: &str) -> Result<SocketAddr, &'static str> {
    let address =
        text.parse().or_else(|_| text.parse().map(|address: IpAddr| (address, 53).into()));
    match address {
        Ok(address) if SocketAddr::port(&address) == 0 => Err("a name server cannot be at port 0"),
        address => address.map_err(|_| "expected an IP address, with or without a port"),
    }
}
