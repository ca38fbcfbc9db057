//! `acme order`, `acme renew` and `acme revoke`: the commands of a certificate's holder.

use std::{
    ffi::OsString,
    io, iter,
    net::{AddrParseError, SocketAddr},
    path::{Path, PathBuf},
};

use kemtls::ALGORITHMS;
use kemtls_acme::{
    ExternalAccount, Revoked,
    client::{self, Client, Files, Obtained, Plan, Registration, Renewal, Solver},
};
use kemtls_ca::Csr;
use kemtls_pki::LoadOptions;
use kemtls_traits::SecretBytes;
use kemtls_util::time::format_time;

use super::{explain, warn};
use crate::{
    ca, csr,
    failure::Failure,
    options::{
        self, Passphrases, tls,
        values::{Size, Time, with_default},
    },
    output,
};

const BINDING_KEY: &str = ExternalAccount::VARIABLE;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("solver").required(true))]
pub(crate) struct Order {
    /// The CA's directory, such as `https://ca.example.com/directory`
    #[arg(long, value_name = "URL")]
    directory: String,
    /// The roots of the CA's HTTPS certificate [default: the system's]
    #[arg(long, value_name = "FILE")]
    ca: Option<PathBuf>,
    /// DNS names, wildcards such as *.example.com, and IP addresses
    #[arg(long, required = true, num_args = 1..)]
    name: Vec<String>,
    /// The key's algorithm: a KEM for KEMTLS, a signature algorithm for TLS 1.3
    #[arg(long, default_value = options::DEFAULT_KEY)]
    alg: String,
    /// Certify this key, now and at each renewal, in place of a new one
    #[arg(long, value_name = "FILE", conflicts_with = "alg")]
    key: Option<PathBuf>,
    /// Write the key to PREFIX.key, the chain to PREFIX.pem, and what `renew` needs to
    /// PREFIX.acme.json
    #[arg(long, value_name = "PREFIX")]
    out: PathBuf,
    /// Replace those files if they exist
    #[arg(long)]
    force: bool,

    /// Answer http-01 from a server of our own, such as on :80
    #[arg(long, value_name = "ADDR", group = "solver", help_heading = "Control of the names")]
    #[arg(value_parser = listening_address)]
    http_listen: Option<SocketAddr>,
    /// Answer http-01 with files under the folder that your web server serves
    #[arg(long, value_name = "DIR", group = "solver", help_heading = "Control of the names")]
    webroot: Option<PathBuf>,
    /// Answer dns-01 by running `PROGRAM add|remove RECORD VALUE`
    #[arg(long, value_name = "PROGRAM", group = "solver", help_heading = "Control of the names")]
    dns_hook: Option<PathBuf>,

    #[command(flatten, next_help_heading = "Possession of a KEM key")]
    possession: Possession,
    #[command(flatten, next_help_heading = "Account")]
    account: Account,
    #[command(flatten, next_help_heading = "Limits")]
    limits: Limits,
}

#[derive(clap::Args)]
struct Possession {
    /// How to show it
    #[arg(long, value_enum, ignore_case = true, default_value_t = Method::Challenge)]
    method: Method,
    #[arg(help = with_default(
        &format!("The proof's number of parties: {}", csr::choice_of_parties()),
        Csr::DEFAULT_PARTIES,
    ))]
    #[arg(long, value_name = "N")]
    parties: Option<u32>,
    /// The signing certificate that makes the statement
    #[arg(long, value_name = "FILE")]
    signer_cert: Option<PathBuf>,
    /// Its key
    #[arg(long, value_name = "FILE")]
    signer_key: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Method {
    /// Answer an encapsulation to the key; for any KEM
    Challenge,
    /// Make the key together with a proof, which has had no outside review
    Proof,
    /// Have a signing certificate for the same names vouch for the key (RFC 9883)
    Statement,
}

#[derive(clap::Args)]
struct Account {
    /// The account's key, which is made if it is missing [default: PREFIX.account.key]
    #[arg(long, value_name = "FILE")]
    account_key: Option<PathBuf>,
    /// Contact addresses for a new account
    #[arg(long, value_name = "ADDRESS", num_args = 1..)]
    email: Vec<String>,
    /// Agree to the CA's terms of service, if it has any
    #[arg(long)]
    agree_tos: bool,
    /// Bind a new account with the key that has this identifier
    #[arg(long, value_name = "KID", allow_hyphen_values = true)]
    eab_kid: Option<String>,
    /// That key [default: $KEMTLS_EAB_HMAC_KEY, which other users cannot see]
    #[arg(long, value_name = "KEY", requires = "eab_kid", allow_hyphen_values = true)]
    eab_hmac_key: Option<String>,
}

#[derive(clap::Args)]
#[group(id = "acme-limits")]
struct Limits {
    /// How long to wait, and to retry, for each answer, validation or issuance
    #[arg(long, value_name = "TIME", default_value_t = Time(Client::default().timeout))]
    timeout: Time,
    /// How long one run of a hook may take
    #[arg(long, value_name = "TIME", default_value_t = Time(Client::default().hook_timeout))]
    hook_timeout: Time,
    /// The largest answer to take from the CA
    #[arg(long, value_name = "SIZE", default_value_t = Size(Client::default().max_body_size))]
    max_body_size: Size,
    /// How long a handshake with the CA may take
    #[arg(long, value_name = "TIME", default_value_t = Time(Client::default().handshake_timeout))]
    handshake_timeout: Time,
    #[arg(long, value_name = "SIZE", help = tls::max_message_size_help())]
    max_message_size: Option<Size>,
    #[arg(long, value_name = "SIZE", help = tls::max_certificate_size_help())]
    max_certificate_size: Option<Size>,
    /// The most certificates in a chain
    #[arg(long, value_name = "N", default_value_t = LoadOptions::DEFAULT_MAX_CHAIN)]
    max_chain: usize,
}

#[derive(clap::Args)]
pub(crate) struct Renew {
    /// What `order` had as --out, or a folder for all the certificates in it
    #[arg(value_name = "PREFIX", required = true)]
    prefixes: Vec<PathBuf>,
    /// Renew even what is not due
    #[arg(long)]
    force: bool,
    /// Have the shell run this for each certificate that was renewed, with KEMTLS_CERT, KEMTLS_KEY
    /// and KEMTLS_NAMES set; if it fails, the next run tries it again
    #[arg(long, value_name = "COMMAND")]
    hook: Option<OsString>,
    #[command(flatten)]
    limits: Limits,
}

#[derive(clap::Args)]
pub(crate) struct Revoke {
    /// What `order` had as --out
    prefix: PathBuf,
    /// Why, as the CRL will say
    #[arg(long, value_enum, ignore_case = true, default_value_t = ca::records::Reason::Unspecified)]
    reason: ca::records::Reason,
    #[command(flatten)]
    limits: Limits,
}

pub(super) fn order(
    args: Order,
    load: LoadOptions<'_>,
    passphrases: &Passphrases,
) -> Result<(), Failure> {
    let solver = args.http_listen.map(Solver::HttpListen).or(args.webroot.map(Solver::Webroot));
    let solver = solver.or(args.dns_hook.map(Solver::DnsHook));
    let solver =
        solver.ok_or_else(|| Failure::usage("give --http-listen, --webroot or --dns-hook"))?;
    let mut plan = Plan::new(args.directory, args.name, solver);
    plan.ca = args.ca;
    plan.algorithm = ALGORITHMS.key_algorithm(&args.alg)?.info().name.into();
    plan.key = args.key;
    plan.method = args.possession.method()?;
    plan.account_key = args.account.account_key.clone();
    let files = Files::new(options::appended(&args.out, "")?);
    let (registration, overwrite) = (args.account.registration()?, options::overwrite(args.force));
    let obtained =
        args.limits.client(load, passphrases).order(&plan, &registration, &files, overwrite)?;
    report("Got a certificate", &files, &obtained)
}

/// One certificate's failure does not hold up the others.
pub(super) fn renew(
    args: Renew,
    load: LoadOptions<'_>,
    passphrases: &Passphrases,
) -> Result<(), Failure> {
    let mut failures = Vec::new();
    for prefix in &args.prefixes {
        let found = Files::find(prefix).inspect_err(|error| failures.push(explain(error)));
        for files in found.into_iter().flatten() {
            let name = files.certificate().display().to_string();
            let client = args.limits.client(load, passphrases);
            let before = args.hook.as_ref().map(|_| client.prepare_hook(&files)).transpose();
            let (before, renewal) = match before {
                Ok(before) => (before, client.renew(&files, args.force)),
                Err(error) => (None, Err(error)),
            };
            match renewal {
                Ok(Renewal::Renewed(obtained)) => {
                    report("Renewed a certificate", &files, &obtained)?
                }
                Ok(Renewal::NotDue { due, warning, .. }) => {
                    if let Some(why) = &warning {
                        warn(&format!("{name}: no renewal information"), Some(why));
                    }
                    output::print(&format!("{name} is not due before {}\n", format_time(due)))?;
                }
                Ok(_) => {}
                Err(error) => failures.push(format!("{name} was not renewed: {}", explain(&error))),
            }
            if let Some((command, before)) = args.hook.as_ref().zip(before) {
                let outcome = client.run_hook(&files, &before, command);
                failures.extend(outcome.err().as_ref().map(explain));
            }
        }
    }
    if failures.is_empty() { Ok(()) } else { Err(Failure::new(failures.join("\nerror: "))) }
}

pub(super) fn revoke(
    args: Revoke,
    load: LoadOptions<'_>,
    passphrases: &Passphrases,
) -> Result<(), Failure> {
    let files = match Files::find(&args.prefix)?.pop() {
        Some(files) if !args.prefix.is_dir() || !files.plan().starts_with(&args.prefix) => files,
        _ => return Err(Failure::usage("give one certificate's prefix, not a folder")),
    };
    let revoked = args.limits.client(load, passphrases).revoke(&files, args.reason.into())?;
    let describe = |heading, Revoked { serial, names, .. }| {
        output::fields(heading, &[("names", names.join(", ")), ("serial", serial)])
    };
    let headings = iter::once("Revoked a certificate; `kemtls acme renew` replaces it")
        .chain(iter::repeat("Revoked another certificate for the same key"));
    output::print(
        &headings.zip(revoked).map(|(heading, one)| describe(heading, one)).collect::<String>(),
    )
}

/// An IP address with a port, or `:PORT` for every address.
fn listening_address(text: &str) -> Result<SocketAddr, AddrParseError> {
    if text.starts_with(':') { format!("[::]{text}").parse() } else { text.parse() }
}

fn report(heading: &str, files: &Files, obtained: &Obtained) -> Result<(), Failure> {
    let identity = &obtained.identity;
    output::print(&output::fields(
        heading,
        &[
            ("names", identity.names().join(", ")),
            ("algorithm", identity.key().algorithm().to_string()),
            ("valid until", format_time(identity.not_after())),
            ("certificate", files.certificate().display().to_string()),
            ("private key", obtained.key.display().to_string()),
        ],
    ))
}

impl Possession {
    fn method(self) -> Result<client::Method, Failure> {
        match (self.method, self.parties, self.signer_cert, self.signer_key) {
            (Method::Challenge, None, None, None) => Ok(client::Method::Challenge),
            (Method::Proof, parties, None, None) => {
                Ok(client::Method::Proof { parties: parties.unwrap_or(Csr::DEFAULT_PARTIES) })
            }
            (Method::Statement, None, Some(certificate), Some(key)) => {
                Ok(client::Method::Statement { certificate, key })
            }
            _ => Err(Failure::usage(
                "--parties goes with `--method proof`; --signer-cert and --signer-key go with `--method statement`, which needs both",
            )),
        }
    }
}

impl Account {
    fn registration(self) -> Result<Registration, Failure> {
        let mut registration = Registration::default();
        (registration.emails, registration.agree_to_terms) = (self.email, self.agree_tos);
        if let Some(kid) = self.eab_kid {
            let key = self.eab_hmac_key.or_else(|| std::env::var(BINDING_KEY).ok());
            let key = key.ok_or_else(|| {
                Failure::usage(format_args!("--eab-kid needs --eab-hmac-key or {BINDING_KEY}"))
            })?;
            registration.binding = Some(ExternalAccount::new(kid, key));
        }
        Ok(registration)
    }
}

impl client::Passphrases for Passphrases {
    fn given(&self) -> io::Result<Option<SecretBytes>> {
        let encryption = self.for_new_key().map_err(|why| io::Error::other(why.to_string()))?;
        Ok(encryption.passphrase().map(SecretBytes::from))
    }

    fn of_key(&self, key: &Path) -> io::Result<SecretBytes> {
        self.get(Some(key))
    }
}

impl Limits {
    fn client<'a>(&self, load: LoadOptions<'a>, passphrases: &'a Passphrases) -> Client<'a> {
        let mut client = Client::default();
        let size = |Size(bytes)| bytes.try_into().unwrap_or(usize::MAX);
        client.load = load.max_chain(self.max_chain);
        client.passphrases = Some(passphrases);
        client.notify = warn;
        client.timeout = self.timeout.0;
        client.hook_timeout = self.hook_timeout.0;
        client.handshake_timeout = self.handshake_timeout.0;
        client.max_body_size = self.max_body_size.0;
        client.max_message_size = self.max_message_size.map(size);
        client.max_certificate_size = self.max_certificate_size.map(size);
        client.max_chain = self.max_chain;
        client
    }
}
