//! Tells from a peer's first bytes which protocol it speaks in place of TLS.

use std::fmt;

/// What a peer that does not speak TLS seems to speak. Five bytes may be all there is to go by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OtherProtocol {
    /// A request or a response of HTTP/1 or HTTP/2.
    Http,
    /// A CONNECT request, which is meant for an HTTP proxy.
    HttpConnect,
    /// SSH.
    Ssh,
    /// A balancer's PROXY protocol header, of either version.
    ProxyHeader,
    /// The greeting of an SMTP or FTP server.
    SmtpOrFtp,
    /// An IMAP server's greeting.
    Imap,
    /// A POP3 server's greeting.
    Pop3,
    /// A PostgreSQL client's first message.
    Postgres,
    /// A MySQL or MariaDB server's greeting.
    Mysql,
    /// A Redis command or error.
    Redis,
    /// A hello in the format of SSL 2.
    Ssl2,
    /// Some other protocol of plain text.
    Text,
}

impl OtherProtocol {
    pub(crate) fn of(first: &[u8]) -> Option<Self> {
        let start = first.first_chunk::<5>()?;
        Some(match start {
            b"CONNE" => Self::HttpConnect,
            b"HTTP/" | b"HEAD " | b"POST " | b"PATCH" | b"DELET" | b"OPTIO" | b"PRI *" => {
                Self::Http
            }
            [b'G', b'E', b'T', b' ', _] | [b'P', b'U', b'T', b' ', _] => Self::Http,
            // Some web servers answer what is no request with a page that has no header.
            b"<!DOC" | b"<html" | b"<HTML" => Self::Http,
            [b'S', b'S', b'H', b'-', _] => Self::Ssh,
            b"PROXY" | b"\r\n\r\n\0" => Self::ProxyHeader,
            [b'2', b'2', b'0', b' ' | b'-', _] => Self::SmtpOrFtp,
            b"* OK " => Self::Imap,
            [b'+', b'O', b'K', ..] => Self::Pop3,
            b"-ERR " | [b'*', b'1'..=b'9', b'\r', b'\n', b'$'] => Self::Redis,
            [0, 0, 0, 8, 4] => Self::Postgres,
            _ if first.get(4..8) == Some(&[0, 3, 0, 0]) && first.starts_with(&[0, 0]) => {
                Self::Postgres
            }
            [_, 0, 0, 0, 10] => Self::Mysql,
            [0x80..=0x83, _, 1, 0 | 3, _] => Self::Ssl2,
            _ if start.iter().all(|it| it.is_ascii_graphic() || it.is_ascii_whitespace()) => {
                Self::Text
            }
            _ => return None,
        })
    }
}

impl fmt::Display for OtherProtocol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Http => "plain HTTP",
            Self::HttpConnect => "HTTP's CONNECT, as to a proxy",
            Self::Ssh => "SSH",
            Self::ProxyHeader => "a balancer's PROXY protocol",
            Self::SmtpOrFtp => "SMTP or FTP, which start TLS only after a command",
            Self::Imap => "IMAP, which starts TLS only after a command",
            Self::Pop3 => "POP3, which starts TLS only after a command",
            Self::Postgres => "PostgreSQL's protocol, which starts TLS only after a request",
            Self::Mysql => "MySQL's protocol, which starts TLS only after a request",
            Self::Redis => "Redis's protocol",
            Self::Ssl2 => "SSL 2",
            Self::Text => "a protocol of plain text",
        })
    }
}
