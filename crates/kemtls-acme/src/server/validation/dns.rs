//! A stub resolver with no cache and no search list: either would validate the wrong thing.

use std::{
    fs, io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    time::Duration,
};

use simple_dns::{CLASS, Name, Packet, PacketFlag, Question, RCODE, TYPE, rdata::RData};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpStream, UdpSocket},
    time::timeout,
};

use crate::text;

const ATTEMPTS: usize = 3;
const ATTEMPT_TIME: Duration = Duration::from_secs(3);
const MAX_ALIASES: usize = 8;

/// A recursive name server; without one, those of the system, after its file of hosts.
pub(super) struct Resolver(pub(super) Option<SocketAddr>);

impl Resolver {
    /// IPv4 comes first.
    pub(super) async fn addresses(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        // RFC 6761, section 6.3.
        if name == "localhost" {
            return Ok(vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]);
        }
        if self.0.is_none() {
            let listed = in_hosts(&fs::read_to_string("/etc/hosts").unwrap_or_default(), name);
            if !listed.is_empty() {
                return Ok(listed);
            }
        }
        let records = match tokio::join!(self.lookup(name, TYPE::A), self.lookup(name, TYPE::AAAA))
        {
            (Ok(v4), Ok(v6)) => [v4, v6].concat(),
            (Ok(found), _) | (_, Ok(found)) if !found.is_empty() => found,
            (Err(error), _) | (_, Err(error)) => return Err(error),
        };
        let address = |record| match record {
            RData::A(a) => Some(Ipv4Addr::from_bits(a.address).into()),
            RData::AAAA(aaaa) => Some(Ipv6Addr::from_bits(aaaa.address).into()),
            _ => None,
        };
        Ok(records.into_iter().filter_map(address).collect())
    }

    pub(super) async fn texts(&self, name: &str) -> io::Result<Vec<String>> {
        let text = |record| match record {
            RData::TXT(strings) => String::try_from(strings).ok(),
            _ => None,
        };
        Ok(self.lookup(name, TYPE::TXT).await?.into_iter().filter_map(text).collect())
    }

    /// The records of `name`, or of the name that it is an alias of.
    async fn lookup(&self, name: &str, kind: TYPE) -> io::Result<Vec<RData<'static>>> {
        let mut name = name.to_owned();
        let mut answers: Vec<(String, RData<'static>)> = Vec::new();
        for _ in 0..=MAX_ALIASES {
            if !answers.iter().any(|(owner, _)| *owner == name) {
                answers = self.ask(&name, kind).await?;
            }
            let records = answers.iter().filter(|(owner, _)| *owner == name).map(|(_, data)| data);
            let alias = records.clone().find_map(|record| match record {
                RData::CNAME(alias) => Some(plain(&alias.0)),
                _ => None,
            });
            match alias {
                Some(alias) => name = alias,
                None => {
                    return Ok(records.filter(|one| one.type_code() == kind).cloned().collect());
                }
            }
        }
        Err(io::Error::other(format!("there are more than {MAX_ALIASES} aliases in a row")))
    }

    async fn ask(&self, name: &str, kind: TYPE) -> io::Result<Vec<(String, RData<'static>)>> {
        let servers = self.0.map_or_else(system_servers, |server| vec![server]);
        let mut failure = io::Error::other("the system has no name server (set by --resolver)");
        for &server in servers.iter().cycle().take(ATTEMPTS) {
            match timeout(ATTEMPT_TIME, ask(server, name, kind)).await {
                Ok(Ok(answers)) => return Ok(answers),
                Ok(Err(error)) => failure = error,
                Err(_) => failure = io::Error::other("the name server does not answer"),
            }
        }
        Err(failure)
    }
}

async fn ask(
    server: SocketAddr,
    name: &str,
    kind: TYPE,
) -> io::Result<Vec<(String, RData<'static>)>> {
    let mut query =
        Packet::new_query(u16::from_be_bytes(text::random().map_err(io::Error::other)?));
    query.set_flags(PacketFlag::RECURSION_DESIRED);
    let asked = Name::new(name).map_err(|_| io::Error::other("it is no DNS name"))?;
    query.questions.push(Question::new(asked, kind.into(), CLASS::IN.into(), false));
    let bytes = query.build_bytes_vec().map_err(io::Error::other)?;

    // A new socket has a new port, which a forger must guess as well as the number.
    let any: IpAddr =
        if server.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0)).await?;
    socket.connect(server).await?;
    socket.send(&bytes).await?;
    let mut buffer = vec![0; 4096];
    loop {
        let len = socket.recv(&mut buffer).await?;
        let datagram = buffer.get(..len).unwrap_or_default();
        // A truncated reply may stop in the middle of a record, so its flag is read first.
        if datagram.get(..2) == bytes.get(..2)
            && datagram.get(2).is_some_and(|flags| flags & 2 != 0)
        {
            break;
        }
        if let Some(reply) = reply_to(query.id(), name, kind, datagram) {
            return answers(reply);
        }
    }

    let mut stream = TcpStream::connect(server).await?;
    stream.write_all(&[&(bytes.len() as u16).to_be_bytes(), &bytes[..]].concat()).await?;
    buffer.resize(stream.read_u16().await?.into(), 0);
    stream.read_exact(&mut buffer).await?;
    let reply = reply_to(query.id(), name, kind, &buffer);
    answers(reply.ok_or_else(|| io::Error::other("the name server's reply is malformed"))?)
}

/// `None` unless the bytes are the reply to this very question.
pub(super) fn reply_to<'a>(id: u16, name: &str, kind: TYPE, bytes: &'a [u8]) -> Option<Packet<'a>> {
    Packet::parse(bytes).ok().filter(|reply| {
        reply.id() == id
            && reply.has_flags(PacketFlag::RESPONSE)
            && matches!(&reply.questions[..], [one] if plain(&one.qname) == name && one.qtype == kind.into())
    })
}

pub(super) fn answers(reply: Packet<'_>) -> io::Result<Vec<(String, RData<'static>)>> {
    if !matches!(reply.rcode(), RCODE::NoError | RCODE::NameError) {
        return Err(io::Error::other(format!("the name server says {:?}", reply.rcode())));
    }
    Ok(reply.answers.into_iter().map(|one| (plain(&one.name), one.rdata.into_owned())).collect())
}

pub(super) fn plain(name: &Name<'_>) -> String {
    let labels: Vec<_> = name.as_bytes().map(String::from_utf8_lossy).collect();
    labels.join(".").to_ascii_lowercase()
}

fn system_servers() -> Vec<SocketAddr> {
    in_resolv_conf(&fs::read_to_string("/etc/resolv.conf").unwrap_or_default())
}

pub(super) fn in_resolv_conf(file: &str) -> Vec<SocketAddr> {
    let server = |line| {
        let mut words = words(line);
        (words.next()? == "nameserver").then_some(SocketAddr::new(words.next()?.parse().ok()?, 53))
    };
    file.lines().filter_map(server).collect()
}

pub(super) fn in_hosts(file: &str, name: &str) -> Vec<IpAddr> {
    let address = |line| {
        let mut words = words(line);
        let address = words.next()?.parse().ok()?;
        words.any(|listed| listed.eq_ignore_ascii_case(name)).then_some(address)
    };
    file.lines().filter_map(address).collect()
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(['#', ';']).next().unwrap_or_default().split_whitespace()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_file_of_hosts_gives_whole_names_outside_comments() {
        let file = "10.0.0.1 db DB.test # web.test\n#10.0.0.2 db.test\n\nfd00::3\tdb.test\r\n";
        assert_eq!(format!("{:?}", in_hosts(file, "db.test")), "[10.0.0.1, fd00::3]");
        assert!(in_hosts(file, "web.test").is_empty() && in_hosts(file, "b.test").is_empty());
    }
}
