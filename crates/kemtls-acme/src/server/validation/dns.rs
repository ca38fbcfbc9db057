//! Looks up the records that validation needs.
//!
//! Hickory speaks the protocol. Its `Resolver` is left out, for its pool of name servers: a cache,
//! a search list or a name answered without asking would each validate the wrong thing.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use hickory_resolver::{
    Hosts, NameServerPool, PoolContext, TlsConfig,
    config::{ConnectionConfig, NameServerConfig, ResolverOpts},
    net::{DnsError, DnsHandle, NetError, runtime::TokioRuntimeProvider, xfer::FirstAnswer},
    proto::{
        op::{DnsRequestOptions, Query, ResponseCode},
        rr::{Name, RData, Record, RecordType},
    },
    system_conf::read_system_conf,
};
use tokio::{task::spawn_blocking, time::timeout};

const ATTEMPTS: usize = 3;
const ATTEMPT_TIME: Duration = Duration::from_secs(3);
/// How much of an attempt waits for UDP. The rest is for TCP.
const UDP_TIME: Duration = Duration::from_secs(2);
const MAX_ALIASES: usize = 8;

/// Why a name has no answer. No text repeats anything that a name server sent.
#[derive(Debug, thiserror::Error)]
pub(super) enum LookupError {
    #[error("it is no DNS name")]
    Name,
    #[error("the system has no name server (set by --resolver)")]
    NoNameServer,
    #[error("the name server does not answer")]
    Silence,
    #[error("the name server cannot be reached: {0}")]
    Unreachable(io::ErrorKind),
    #[error("the name server says {0:?}")]
    Refused(ResponseCode),
    #[error("the name server's reply is malformed")]
    Malformed(#[source] NetError),
    #[error("there are more than {MAX_ALIASES} aliases in a row")]
    Aliases,
}

/// A recursive name server; without one, those of the system, after its file of hosts. The
/// system's files are read for each name, so a change to them needs no restart.
pub(super) struct Resolver(pub(super) Option<SocketAddr>);

impl Resolver {
    /// The addresses of `name`, with those of IPv4 first.
    pub(super) async fn addresses(&self, name: &str) -> Result<Vec<IpAddr>, LookupError> {
        // RFC 6761, section 6.3.
        if name == "localhost" {
            return Ok(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
        }
        let name = absolute(name)?;
        if self.0.is_none()
            && let Ok(Ok(hosts)) = spawn_blocking(Hosts::from_system).await
            && let listed @ [_, ..] = in_hosts(&hosts, &name).as_slice()
        {
            return Ok(listed.into());
        }
        let servers = self.servers().await;
        let [v4, v6] = [RecordType::A, RecordType::AAAA].map(|kind| lookup(&servers, &name, kind));
        let records = match tokio::join!(v4, v6) {
            (Ok(v4), Ok(v6)) => [v4, v6].concat(),
            (Ok(found), _) | (_, Ok(found)) if !found.is_empty() => found,
            (Err(error), _) | (_, Err(error)) => return Err(error),
        };
        Ok(records.iter().filter_map(RData::ip_addr).collect())
    }

    /// The TXT records of `name`, each with its strings joined.
    pub(super) async fn texts(&self, name: &str) -> Result<Vec<Vec<u8>>, LookupError> {
        let records = lookup(&self.servers().await, &absolute(name)?, RecordType::TXT).await?;
        let text = |record| match record {
            RData::TXT(strings) => Some(strings.txt_data.concat()),
            _ => None,
        };
        Ok(records.into_iter().filter_map(text).collect())
    }

    async fn servers(&self) -> Vec<SocketAddr> {
        if let Some(server) = self.0 {
            return vec![server];
        }
        let Ok(Ok((system, _))) = spawn_blocking(read_system_conf).await else { return Vec::new() };
        system.name_servers.iter().map(|server| (server.ip, 53).into()).collect()
    }
}

fn absolute(name: &str) -> Result<Name, LookupError> {
    Name::from_labels(name.split('.').map(str::as_bytes)).map_err(|_| LookupError::Name)
}

fn in_hosts(hosts: &Hosts, name: &Name) -> Vec<IpAddr> {
    let listed = |kind| hosts.lookup_static_host(&Query::query(name.clone(), kind));
    let lookups = [RecordType::A, RecordType::AAAA].map(listed);
    let records = lookups.iter().flatten().flat_map(|lookup| lookup.answers());
    records.filter_map(|record| record.data.ip_addr()).collect()
}

/// The records of `name`, or of the name that it is an alias of. A reply may hold records of any
/// other name too, and those prove nothing.
async fn lookup(
    servers: &[SocketAddr],
    name: &Name,
    kind: RecordType,
) -> Result<Vec<RData>, LookupError> {
    let (mut name, mut answers) = (name.clone(), Vec::<Record>::new());
    for _ in 0..=MAX_ALIASES {
        if !answers.iter().any(|record| record.name == name) {
            answers = ask_in_turn(servers, &Query::query(name.clone(), kind)).await?;
        }
        let records = answers.iter().filter(|record| record.name == name).map(|one| &one.data);
        let alias = records.clone().find_map(|record| match record {
            RData::CNAME(alias) => Some(alias.0.clone()),
            _ => None,
        });
        match alias {
            Some(alias) => name = alias,
            None => return Ok(records.filter(|one| one.record_type() == kind).cloned().collect()),
        }
    }
    Err(LookupError::Aliases)
}

/// Asks the servers in their order, and never two at once: a later one may lack private names.
async fn ask_in_turn(servers: &[SocketAddr], query: &Query) -> Result<Vec<Record>, LookupError> {
    let mut failure = LookupError::NoNameServer;
    for &server in servers.iter().cycle().take(ATTEMPTS) {
        let attempt = async {
            let both = [ConnectionConfig::udp(), ConnectionConfig::tcp()];
            match ask(server, both.into(), query).await {
                // Hickory ignores a reply that was truncated in the middle of a record.
                Err(NetError::Timeout) => ask(server, vec![ConnectionConfig::tcp()], query).await,
                outcome => outcome,
            }
        };
        failure = match timeout(ATTEMPT_TIME, attempt).await {
            Ok(Ok(answers)) => return Ok(answers),
            Ok(Err(NetError::Dns(DnsError::NoRecordsFound(_)))) => return Ok(Vec::new()),
            Ok(Err(NetError::Dns(DnsError::ResponseCode(code)))) => LookupError::Refused(code),
            Ok(Err(NetError::Io(error))) => LookupError::Unreachable(error.kind()),
            Ok(Err(NetError::Timeout | NetError::ConnectionClosed)) | Err(_) => {
                LookupError::Silence
            }
            Ok(Err(error)) => LookupError::Malformed(error),
        };
    }
    Err(failure)
}

async fn ask(
    server: SocketAddr,
    mut connections: Vec<ConnectionConfig>,
    query: &Query,
) -> Result<Vec<Record>, NetError> {
    connections.iter_mut().for_each(|connection| connection.port = server.port());
    let mut options = ResolverOpts::default();
    options.timeout = UDP_TIME;
    let pool = NameServerPool::from_config(
        [NameServerConfig::new(server.ip(), true, connections)],
        Arc::new(PoolContext::new(options, TlsConfig::new()?)),
        TokioRuntimeProvider::default(),
    );
    // Without EDNS a long answer comes over TCP, and no server is too old to be asked.
    let mut request = DnsRequestOptions::default();
    request.use_edns = false;
    Ok(pool.lookup(query.clone(), request).first_answer().await?.into_message().answers)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU8, Ordering};

    use hickory_resolver::proto::{
        op::Message,
        rr::rdata::{CNAME, TXT},
    };
    use tokio::net::UdpSocket;

    use super::*;

    /// A name server on loopback, whose reply `fill` completes.
    async fn mock(fill: impl Fn(&Name, &mut Message) + Send + 'static) -> SocketAddr {
        let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        let (address, mut bytes) = (socket.local_addr().unwrap(), [0; 512]);
        tokio::spawn(async move {
            while let Ok((len, client)) = socket.recv_from(&mut bytes).await {
                let mut reply = Message::from_vec(&bytes[..len]).unwrap().into_response();
                fill(&reply.queries[0].name().clone(), &mut reply);
                socket.send_to(&reply.to_vec().unwrap(), client).await.unwrap();
            }
        });
        address
    }

    fn text(owner: &Name, strings: &[&str]) -> Record {
        let strings = TXT::try_new(strings.iter().map(|one| one.as_bytes())).unwrap();
        Record::from_rdata(owner.clone(), 3600, RData::TXT(strings))
    }

    #[tokio::test]
    async fn each_lookup_asks_anew_and_for_the_very_name() {
        let value = Arc::new(AtomicU8::new(0));
        let current = value.clone();
        let server = mock(move |name, reply| {
            let strings = [name.to_ascii(), current.load(Ordering::Relaxed).to_string()];
            reply.add_answer(text(name, &[&strings[0], &strings[1]]));
        });
        let resolver = Resolver(Some(server.await));
        for (round, name) in [(1, "db"), (2, "db"), (3, "_acme-challenge.a.localhost")] {
            value.store(round, Ordering::Relaxed);
            let expected = format!("{name}.{round}").into_bytes();
            assert_eq!(resolver.texts(name).await.unwrap(), [expected]);
        }
    }

    #[tokio::test]
    async fn only_the_name_and_up_to_eight_aliases_can_answer() {
        // `N.test` leads to `0.test` in N steps, and each reply has a stranger's record too.
        let server = mock(|name, reply| {
            reply.add_answer(text(&absolute("stranger.test").unwrap(), &["forged"]));
            reply.add_answer(match name.iter().next().unwrap()[0] - b'0' {
                0 => text(name, &["true"]),
                steps => {
                    let next = CNAME(absolute(&format!("{}.TEST", steps - 1)).unwrap());
                    Record::from_rdata(name.clone(), 3600, RData::CNAME(next))
                }
            });
        });
        let resolver = Resolver(Some(server.await));
        assert_eq!(resolver.texts("8.test").await.unwrap(), [b"true"]);
        assert!(matches!(resolver.texts("9.test").await, Err(LookupError::Aliases)));
    }

    #[tokio::test]
    async fn a_server_that_fails_is_passed_over_and_one_that_knows_no_such_name_is_believed() {
        let saying = |code| mock(move |_, reply| reply.metadata.response_code = code);
        let (failing, denying) =
            (saying(ResponseCode::ServFail).await, saying(ResponseCode::NXDomain).await);
        let knowing = mock(|name, reply| _ = reply.add_answer(text(name, &["a"]))).await;
        let name = absolute("a.test").unwrap();
        let count = async |servers: &[SocketAddr]| {
            lookup(servers, &name, RecordType::TXT).await.map(|records| records.len())
        };
        assert_eq!(count(&[failing, knowing]).await.unwrap(), 1);
        assert_eq!(count(&[denying, knowing]).await.unwrap(), 0);
        let failure = count(&[failing]).await;
        assert!(matches!(failure, Err(LookupError::Refused(ResponseCode::ServFail))));
        assert!(matches!(count(&[]).await, Err(LookupError::NoNameServer)));
    }

    #[test]
    fn the_file_of_hosts_gives_whole_names_outside_comments() {
        let file = "10.0.0.1 db DB.test # web.test\n#10.0.0.2 db.test\n\nfd00::3\tdb.test\r\n";
        let mut hosts = Hosts::default();
        hosts.read_hosts_conf(file.as_bytes()).unwrap();
        let listed = |name| in_hosts(&hosts, &absolute(name).unwrap());
        assert_eq!(format!("{:?}", listed("db.test")), "[10.0.0.1, fd00::3]");
        assert!(listed("web.test").is_empty() && listed("b.test").is_empty());
    }
}
