//! A name server. Unless a test says otherwise, every name is 127.0.0.1.

use std::{
    fs,
    io::{self, Read, Write},
    net::{SocketAddr, TcpListener, UdpSocket},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    thread,
};

const A: u8 = 1;
const CNAME: u8 = 5;
const TXT: u8 = 16;
const AAAA: u8 = 28;

#[derive(Clone)]
pub(crate) enum Record {
    /// The last byte of an address of 127.0.0.0/24.
    Address(u8),
    /// The same for the first query, after which the record is gone.
    AddressOnce(u8),
    /// The same in its IPv6 spelling.
    Mapped(u8),
    Alias(&'static str),
    Text(String),
}

#[derive(Clone, Default)]
pub(crate) struct Dns(Arc<Mutex<Vec<(String, Record)>>>);

impl Dns {
    /// Each line of `texts` is a name and one more TXT record.
    pub(crate) fn start(address: SocketAddr, texts: PathBuf) -> io::Result<Self> {
        let (udp, tcp) = (UdpSocket::bind(address)?, TcpListener::bind(address)?);
        let dns = Self::default();
        let (zone, file) = (dns.clone(), texts.clone());
        thread::spawn(move || {
            let mut query = [0; 512];
            while let Ok((len, client)) = udp.recv_from(&mut query) {
                let mut reply = zone.reply(&query[..len], &file);
                if reply.len() > 512 {
                    reply.truncate(512);
                    reply[2] |= 2;
                }
                let _ = udp.send_to(&reply, client);
            }
        });
        let zone = dns.clone();
        thread::spawn(move || {
            for mut socket in tcp.incoming().flatten() {
                let mut len = [0; 2];
                socket.read_exact(&mut len).unwrap();
                let mut query = vec![0; u16::from_be_bytes(len).into()];
                socket.read_exact(&mut query).unwrap();
                let _ = socket.write_all(&with_length(&zone.reply(&query, &texts)));
            }
        });
        Ok(dns)
    }

    pub(crate) fn add(&self, name: &str, record: Record) {
        self.0.lock().unwrap().push((name.into(), record));
    }

    fn reply(&self, query: &[u8], texts: &Path) -> Vec<u8> {
        let (mut labels, mut at) = (Vec::new(), 12);
        while query[at] != 0 {
            labels
                .push(String::from_utf8_lossy(&query[at + 1..][..query[at].into()]).to_lowercase());
            at += 1 + usize::from(query[at]);
        }
        let (name, asked) = (labels.join("."), query[at + 2]);
        let mut zone = self.0.lock().unwrap();
        let mut records: Vec<_> =
            zone.iter().filter(|(owner, _)| *owner == name).map(|(_, one)| one.clone()).collect();
        if let Some(once) = records.iter().position(|one| matches!(one, Record::AddressOnce(_))) {
            records = vec![records.remove(once)];
            zone.retain(|(owner, one)| {
                *owner != name || asked != A || !matches!(one, Record::AddressOnce(_))
            });
        } else if records.is_empty() {
            records.push(Record::Address(1));
        }
        let file = fs::read_to_string(texts).unwrap_or_default();
        records.extend(
            file.lines().filter_map(|line| {
                Some(Record::Text(line.strip_prefix(&format!("{name} "))?.into()))
            }),
        );

        let encoded = records.into_iter().map(|record| match record {
            Record::Address(last) | Record::AddressOnce(last) => (A, vec![127, 0, 0, last]),
            Record::Mapped(last) => (AAAA, [&[0; 10][..], &[255, 255, 127, 0, 0, last]].concat()),
            Record::Alias(name) => (CNAME, name.split('.').chain([""]).flat_map(string).collect()),
            Record::Text(text) => (TXT, string(&text)),
        });
        let answers: Vec<_> = encoded.filter(|(kind, _)| [asked, CNAME].contains(kind)).collect();
        let mut reply = [
            &query[..2],
            &[0x81, 0x80, 0, 1, 0, answers.len() as u8, 0, 0, 0, 0],
            &query[12..at + 5],
        ]
        .concat();
        for (kind, data) in answers {
            reply.extend([0xc0, 12, 0, kind, 0, 1, 0, 0, 0, 0]);
            reply.extend(with_length(&data));
        }
        reply
    }
}

fn string(text: &str) -> Vec<u8> {
    [&[text.len() as u8], text.as_bytes()].concat()
}

fn with_length(data: &[u8]) -> Vec<u8> {
    [&(data.len() as u16).to_be_bytes(), data].concat()
}
