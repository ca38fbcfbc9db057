//! The PROXY protocol, versions 1 and 2, which tells a server where a relayed connection began.

use std::{
    io::{self, ErrorKind},
    net::{IpAddr, SocketAddr},
};

use kemtls::Negotiated;
use tokio::io::{AsyncRead, AsyncReadExt};

const SIGNATURE: &[u8; 12] = b"\r\n\r\n\0\r\nQUIT\n";
/// `PROXY UNKNOWN` and its line end. No header is shorter.
const SHORTEST: usize = 15;
const LONGEST_LINE: usize = 107;
static CHECKSUM: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISCSI);

// Version 2: commands, address families, and the types of its fields.
const LOCAL: u8 = 0x20;
const PROXY: u8 = 0x21;
const TCP4: u8 = 0x11;
const TCP6: u8 = 0x21;
const CRC32C: u8 = 0x03;
const ALPN: u8 = 0x01;
const AUTHORITY: u8 = 0x02;
const SSL: u8 = 0x20;
const SSL_VERSION: u8 = 0x21;
const SSL_COMMON_NAME: u8 = 0x22;
const SSL_CIPHER: u8 = 0x23;
/// The first of the types that are left to applications.
const CLIENT_URI: u8 = 0xe0;

/// A version of the PROXY protocol.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Version {
    /// A line of text with the addresses.
    V1,
    /// A binary header, which also tells of the handshake.
    V2,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Addresses {
    pub(crate) source: SocketAddr,
    pub(crate) destination: SocketAddr,
}

/// Reads a header and not a byte more. `None` is a header without addresses, as of a health check.
pub(crate) async fn read(from: &mut (impl AsyncRead + Unpin)) -> io::Result<Option<Addresses>> {
    let mut start = [0; SHORTEST];
    from.read_exact(&mut start).await?;
    if start.starts_with(b"PROXY ") {
        let mut line = start.to_vec();
        while !line.contains(&b'\n') && line.len() < LONGEST_LINE {
            line.push(from.read_u8().await?);
        }
        return parse_line(&line).ok_or_else(|| invalid("it is malformed"));
    }
    let Some(&[command @ (LOCAL | PROXY), family, high]) = start.strip_prefix(SIGNATURE) else {
        return Err(invalid("the connection begins with something else"));
    };
    let low = from.read_u8().await?;
    let len = u64::from(u16::from_be_bytes([high, low]));
    let mut body = Vec::new();
    if from.take(len).read_to_end(&mut body).await? as u64 != len {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    // Whatever else a LOCAL header holds is to be ignored, its family included.
    if command == LOCAL {
        return Ok(None);
    }
    let addresses_len = match (family >> 4, family & 0x0f) {
        (4.., _) | (_, 3..) => return Err(invalid("its address family or protocol is unassigned")),
        (0, _) | (_, 0) => return Ok(None),
        (1, _) => 12,
        (2, _) => 36,
        _ => 216,
    };
    let checksum =
        checksum_place(&body, addresses_len).ok_or_else(|| invalid("it is malformed"))?;
    if let Some(stated) = checksum.and_then(|at| body.get_mut(at..)?.first_chunk_mut::<4>()) {
        let stated = u32::from_be_bytes(std::mem::take(stated));
        let mut digest = CHECKSUM.digest();
        [&start[..], &[low], &body].iter().for_each(|part| digest.update(part));
        if digest.finalize() != stated {
            return Err(invalid("its checksum is wrong"));
        }
    }
    Ok(match family {
        TCP4 => parse_binary::<4>(&body),
        TCP6 => parse_binary::<16>(&body),
        _ => None,
    })
}

/// Walks the fields that begin at `at`, and tells where the checksum's value is, if there is one.
/// `None` unless they end exactly with the body.
fn checksum_place(body: &[u8], mut at: usize) -> Option<Option<usize>> {
    let mut place = None;
    while at != body.len() {
        let &[kind, high, low] = body.get(at..)?.first_chunk()?;
        let len = usize::from(u16::from_be_bytes([high, low]));
        if kind == CRC32C {
            place = Some((len == 4).then_some(at + 3)?);
        }
        at += 3 + len;
    }
    Some(place)
}

/// `client` holds the names in the client's certificate. The header has its first host name and its
/// first URI, and the URI also stands in for a host name that is missing.
pub(crate) fn encode(
    version: Version,
    addresses: Option<Addresses>,
    negotiated: &Negotiated,
    client: &[String],
) -> Vec<u8> {
    let addresses = addresses.map(Addresses::in_one_family);
    if version == Version::V1 {
        let Some(Addresses { source: from, destination: to }) = addresses else {
            return b"PROXY UNKNOWN\r\n".into();
        };
        let family = if from.is_ipv4() { "TCP4" } else { "TCP6" };
        let (from, to, from_port, to_port) = (from.ip(), to.ip(), from.port(), to.port());
        return format!("PROXY {family} {from} {to} {from_port} {to_port}\r\n").into();
    }
    let (mut family, mut body) = (0, Vec::new());
    if let Some(Addresses { source, destination }) = addresses {
        family = if source.is_ipv4() { TCP4 } else { TCP6 };
        for address in [source, destination] {
            match address.ip() {
                IpAddr::V4(ip) => body.extend(ip.octets()),
                IpAddr::V6(ip) => body.extend(ip.octets()),
            }
        }
        body.extend([source, destination].iter().flat_map(|address| address.port().to_be_bytes()));
    }
    body.extend(negotiated.alpn.iter().flat_map(|protocol| field(ALPN, protocol)));
    body.extend(negotiated.server_name.iter().flat_map(|name| field(AUTHORITY, name.as_bytes())));
    let is_uri = |name: &&String| kemtls_x509::uri::is_uri(name);
    let uri = client.iter().find(is_uri);
    let name = client.iter().find(|name| !is_uri(name)).or(uri);
    body.extend(field(SSL, &describe_tls(negotiated, name.map(String::as_str))));
    body.extend(uri.iter().flat_map(|uri| field(CLIENT_URI, uri.as_bytes())));
    [SIGNATURE.as_slice(), &[PROXY], &field(family, &body)].concat()
}

fn describe_tls(negotiated: &Negotiated, client: Option<&str>) -> Vec<u8> {
    // Bits for TLS, for a certificate on this connection and for one in this session; then a
    // number that is 0 only if a certificate was verified.
    let mut tls = match (negotiated.client_auth, negotiated.resumed) {
        (None, _) => vec![0b001, 0, 0, 0, 1],
        (Some(_), true) => vec![0b101, 0, 0, 0, 0],
        (Some(_), false) => vec![0b111, 0, 0, 0, 0],
    };
    tls.extend(field(SSL_VERSION, b"TLSv1.3"));
    tls.extend(client.iter().flat_map(|name| field(SSL_COMMON_NAME, name.as_bytes())));
    tls.extend(field(SSL_CIPHER, negotiated.cipher_suite.name.as_bytes()));
    tls
}

/// Every value is a name of at most 2,048 bytes, or a few of them.
fn field(kind: u8, value: &[u8]) -> Vec<u8> {
    [&[kind], &(value.len() as u16).to_be_bytes()[..], value].concat()
}

impl Addresses {
    fn in_one_family(mut self) -> Self {
        if self.source.is_ipv4() != self.destination.is_ipv4() {
            for address in [&mut self.source, &mut self.destination] {
                if let IpAddr::V4(ip) = address.ip() {
                    address.set_ip(ip.to_ipv6_mapped().into());
                }
            }
        }
        self
    }
}

fn parse_line(line: &[u8]) -> Option<Option<Addresses>> {
    let line = line.strip_suffix(b"\r\n").filter(|line| !line.contains(&b'\n'))?;
    if line == b"PROXY UNKNOWN" || line.starts_with(b"PROXY UNKNOWN ") {
        return Some(None);
    }
    let words: Vec<_> = str::from_utf8(line).ok()?.split(' ').collect();
    let address = |family, ip: &str, port: &str| {
        let ip = ip.parse::<IpAddr>().ok().filter(|ip| ip.is_ipv4() == (family == "TCP4"))?;
        // No sign, and no leading zero.
        let port = port.parse().ok().filter(|number: &u16| number.to_string() == port)?;
        Some(SocketAddr::new(ip.to_canonical(), port))
    };
    match words[..] {
        [_, family @ ("TCP4" | "TCP6"), from, to, from_port, to_port] => Some(Some(Addresses {
            source: address(family, from, from_port)?,
            destination: address(family, to, to_port)?,
        })),
        _ => None,
    }
}

fn parse_binary<const LEN: usize>(body: &[u8]) -> Option<Addresses>
where
    IpAddr: From<[u8; LEN]>,
{
    let (from, rest) = body.split_first_chunk::<LEN>()?;
    let (to, rest) = rest.split_first_chunk::<LEN>()?;
    let &[a, b, c, d] = rest.first_chunk()?;
    let address = |ip, port| (IpAddr::from(ip).to_canonical(), u16::from_be_bytes(port)).into();
    Some(Addresses { source: address(*from, [a, b]), destination: address(*to, [c, d]) })
}

fn invalid(problem: &'static str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, problem)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn between(source: &str, destination: &str) -> Option<Addresses> {
        Some(Addresses { source: source.parse().ok()?, destination: destination.parse().ok()? })
    }

    fn binary(rest: &[u8]) -> Vec<u8> {
        [SIGNATURE.as_slice(), rest].concat()
    }

    #[tokio::test]
    async fn a_header_is_read_to_its_end_and_no_further_and_never_when_cut_short() {
        let v4 = between("192.0.2.1:258", "192.0.2.2:443");
        for (header, addresses) in [
            (b"PROXY TCP4 192.0.2.1 192.0.2.2 258 443\r\n".to_vec(), v4),
            (b"PROXY TCP6 2001:db8::1 ::2 1 2\r\n".to_vec(), between("[2001:db8::1]:1", "[::2]:2")),
            (b"PROXY UNKNOWN\r\n".to_vec(), None),
            (binary(&[0x21, 0x11, 0, 15, 192, 0, 2, 1, 192, 0, 2, 2, 1, 2, 1, 187, 4, 0, 0]), v4),
            (binary(&[0x20, 0, 0, 0]), None),
            (binary(&[0x20, 0xff, 0, 1, 9]), None),
            (b"PROXY UNKNOWN \xff\r\n".to_vec(), None),
            (binary(&[&[0x21, 0x12, 0, 12], &[1; 12][..]].concat()), None),
            (binary(&[&[0x21, 0x31, 0, 216], &[1; 216][..]].concat()), None),
        ] {
            let mut input = &[&header[..], b"hello"].concat()[..];
            assert_eq!((read(&mut input).await.unwrap(), input), (addresses, &b"hello"[..]));
            for len in 0..header.len() {
                assert!(read(&mut &header[..len]).await.is_err());
            }
        }
    }

    #[tokio::test]
    async fn a_malformed_header_is_refused() {
        for header in [
            b"PROXY TCP4 ::1 ::2 1 2\r\n".to_vec(),
            b"PROXY TCP4 192.0.2.1 192.0.2.2 65536 1\r\n".to_vec(),
            b"PROXY TCP4 192.0.2.1\nforged 192.0.2.2 1 1\r\n".to_vec(),
            [b"PROXY UNKNOWN ".as_slice(), &[b'x'; 200], b"\r\n"].concat(),
            binary(&[0x21, 0x11, 0, 4, 1, 2, 3, 4]),
            binary(&[0x31, 0, 0, 0]),
            binary(&[0x22, 0, 0, 0]),
            b"PROXY TCP4 192.0.2.1 192.0.2.2 0258 443\r\n".to_vec(),
            b"PROXY TCP4 192.0.2.1 192.0.2.2 258 +443\r\n".to_vec(),
            b"PROXY TCP4 192.0.02.1 192.0.2.2 258 443\r\n".to_vec(),
            b"PROXY TCP4 192.0.2.1  192.0.2.2 258 443\r\n".to_vec(),
            b"PROXY TCP4 192.0.2.1 192.0.2.2 258 443\n".to_vec(),
            b"PROXY UNKNOWN \nhello\r\n".to_vec(),
            // An unassigned family and protocol; too little for UDP and Unix addresses.
            binary(&[&[0x21, 0x41, 0, 12], &[1; 12][..]].concat()),
            binary(&[&[0x21, 0x13, 0, 12], &[1; 12][..]].concat()),
            binary(&[0x21, 0x12, 0, 4, 1, 2, 3, 4]),
            binary(&[&[0x21, 0x31, 0, 12], &[1; 12][..]].concat()),
            // A field that runs past the header; a wrong checksum.
            binary(&[&[0x21, 0x11, 0, 15], &[1; 12][..], &[1, 0, 1]].concat()),
            binary(&[&[0x21, 0x11, 0, 19], &[1; 12][..], &[3, 0, 4, 1, 2, 3, 4]].concat()),
            vec![22; 100],
        ] {
            assert_eq!(read(&mut &header[..]).await.unwrap_err().kind(), ErrorKind::InvalidData);
        }
    }
}
