//! A board's own hash and cipher, which AWS-LC stands in for.

use std::sync::{
    Mutex,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use aws_lc_rs::{
    aead::{AES_128_GCM, Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey},
    digest::{Context, SHA256},
};
use getrandom::SysRng;
use kemtls::pki::Usage;
use kemtls_micro::pdk::{
    Cipher, CipherKind, Config, Connection, Error, HardwareFailed, Primitives, Sha256, Sha256State,
};

use crate::kit::{asking, device, issue, memory, pinning, shuttle, uncounted};

pub(crate) struct Hardware {
    kind: CipherKind,
    /// Every state that a hash has had. A `Sha256State` holds a place in this list.
    states: Mutex<Vec<Context>>,
    calls: AtomicUsize,
    /// The one call that fails.
    fault: usize,
}

impl Hardware {
    pub(crate) fn chacha() -> Self {
        Self::new(CipherKind::ChaCha20Poly1305, usize::MAX)
    }

    fn new(kind: CipherKind, fault: usize) -> Self {
        Self { kind, states: Mutex::default(), calls: 0.into(), fault }
    }

    fn call<T>(&self, work: impl FnOnce(&mut Vec<Context>) -> T) -> Result<T, HardwareFailed> {
        if self.calls.fetch_add(1, Relaxed) == self.fault {
            return Err(HardwareFailed);
        }
        Ok(uncounted(|| work(&mut self.states.lock().unwrap())))
    }

    fn key(&self, key: &[u8]) -> LessSafeKey {
        let aead =
            if self.kind == CipherKind::Aes128Gcm { &AES_128_GCM } else { &CHACHA20_POLY1305 };
        LessSafeKey::new(UnboundKey::new(aead, key).unwrap())
    }
}

impl Sha256 for Hardware {
    fn start(&self, state: &mut Sha256State) -> Result<(), HardwareFailed> {
        self.call(|states| {
            state[31] = states.len() as u64;
            states.push(Context::new(&SHA256));
        })
    }

    fn update(&self, state: &mut Sha256State, data: &[u8]) -> Result<(), HardwareFailed> {
        self.call(|states| {
            let mut next = states[state[31] as usize].clone();
            next.update(data);
            state[31] = states.len() as u64;
            states.push(next);
        })
    }

    fn finish(&self, state: &mut Sha256State, digest: &mut [u8; 32]) -> Result<(), HardwareFailed> {
        self.call(|all| digest.copy_from_slice(all[state[31] as usize].clone().finish().as_ref()))
    }
}

impl Cipher for Hardware {
    fn kind(&self) -> CipherKind {
        self.kind
    }

    fn seal(
        &self,
        key: &[u8],
        nonce: &[u8; 12],
        aad: &[u8],
        text: &mut [u8],
        tag: &mut [u8; 16],
    ) -> Result<(), HardwareFailed> {
        self.call(|_| {
            let (key, nonce) = (self.key(key), Nonce::assume_unique_for_key(*nonce));
            let made = key.seal_in_place_separate_tag(nonce, Aad::from(aad), text).unwrap();
            tag.copy_from_slice(made.as_ref());
        })
    }

    fn open(
        &self,
        key: &[u8],
        nonce: &[u8; 12],
        aad: &[u8],
        text: &mut [u8],
        tag: &[u8; 16],
    ) -> Result<bool, HardwareFailed> {
        self.call(|_| {
            let (nonce, mut sealed) =
                (Nonce::assume_unique_for_key(*nonce), [text, &tag[..]].concat());
            let opened = self.key(key).open_in_place(nonce, Aad::from(aad), &mut sealed);
            opened.map(|opened| text.copy_from_slice(opened)).is_ok()
        })
    }
}

/// A handshake, and a word each way.
fn talk(client: &mut Connection<'_>, server: &mut kemtls::Connection) -> Result<(), Error> {
    shuttle(client, server)?;
    assert_eq!(client.write(b"ping")?, 4);
    server.write(b"pong").unwrap();
    shuttle(client, server)?;
    let (mut ours, mut theirs) = ([0; 4], [0; 4]);
    assert_eq!((client.read(&mut ours)?, server.read(&mut theirs).unwrap()), (4, 4));
    assert_eq!((&ours, &theirs), (b"pong", b"ping"));
    Ok(())
}

#[test]
fn a_boards_hash_and_cipher_serve_alone_or_together() {
    fn suite<'a, H, C>(config: &'a Config<'a, H, C>, server: &kemtls::ServerConfig) -> &'static str
    where
        (H, C): Primitives<'a>,
    {
        let mut server = kemtls::Connection::server(server);
        talk(&mut Connection::new(config, None, &mut SysRng).unwrap(), &mut server).unwrap();
        server.negotiated().unwrap().cipher_suite.name
    }
    let (identity, (chain, key)) = (issue("ML-KEM-512", Usage::Server), device("ML-KEM-512"));
    let config = || pinning(&identity).identity(&chain, &key).unwrap();
    let server = &asking(&identity).build().unwrap();
    let [aes, hash] = [(); 2].map(|()| Hardware::new(CipherKind::Aes128Gcm, usize::MAX));
    let (gcm, chacha) = ("TLS_AES_128_GCM_SHA256", "TLS_CHACHA20_POLY1305_SHA256");
    assert_eq!(suite(&config().cipher(&aes), server), gcm);
    assert_eq!(suite(&config().hash(&hash), server), chacha);
    assert!(aes.calls.load(Relaxed) > 20 && hash.calls.load(Relaxed) > 200);
    assert_eq!(suite(&config().hash(&hash).cipher(&aes), server), gcm);
    assert_eq!(suite(&config().cipher(&Hardware::chacha()), server), chacha);
}

#[test]
fn a_failure_at_any_call_of_the_board_ends_the_connection_and_lets_nothing_out() {
    let (identity, (chain, key)) = (issue("ML-KEM-512", Usage::Server), device("ML-KEM-512"));
    let (server, mut memory) = (asking(&identity).build().unwrap(), memory(50_000));
    for fault in 0.. {
        let board = Hardware::new(CipherKind::Aes128Gcm, fault);
        let config = pinning(&identity).identity(&chain, &key).unwrap().record_size(4096).unwrap();
        // With our cipher, a key from a failed hash would still seal a record.
        let (before, config) = (config.remembered(), config.hash(&board));
        let mut server = kemtls::Connection::server(&server);
        let mut client = match Connection::new(&config, &mut memory, &mut SysRng) {
            Ok(client) => client,
            Err(error) => {
                assert_eq!(error, Error::Hardware);
                continue;
            }
        };
        let Err(error) = talk(&mut client, &mut server) else {
            assert!(fault > 200 && board.calls.load(Relaxed) <= fault);
            break;
        };
        assert_eq!((error, client.write(b"ping")), (Error::Hardware, Err(Error::Hardware)));
        assert!(!client.is_established() && !client.can_retry() && config.remembered() == before);
        assert_eq!((client.outgoing(), board.calls.load(Relaxed)), (Ok(&[][..]), fault + 1));
    }
}

#[test]
fn a_failure_of_the_cipher_is_not_taken_for_a_forgery() {
    let identity = issue("ML-KEM-512", Usage::Server);
    let server = crate::kit::serving(&identity).build().unwrap();
    let outcomes = Vec::from_iter((0..8).map(|fault| {
        let board = Hardware::new(CipherKind::Aes128Gcm, fault);
        let config = pinning(&identity).cipher(&board);
        let mut client = Connection::new(&config, None, &mut SysRng).unwrap();
        talk(&mut client, &mut kemtls::Connection::server(&server)).err()
    }));
    let failed = outcomes.iter().take_while(|error| **error == Some(Error::Hardware)).count();
    assert!(failed >= 4 && outcomes[failed..].iter().all(Option::is_none), "{outcomes:?}");
}
