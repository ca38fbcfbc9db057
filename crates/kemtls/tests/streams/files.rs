//! A tokio stream leaves the cache's folder and the key log to the blocking pool.

use std::{
    fs,
    io::{self, Write},
    path::Path,
    pin::pin,
    sync::{Arc, Mutex, mpsc},
    thread::{self, ThreadId},
};

use kemtls::{Builder, ClientConfig, Error, Protocol, ServerConfig, TrustStore, tokio::Stream};
use tempfile::{TempDir, tempdir};
use tokio::{
    io::{DuplexStream, duplex},
    task::{spawn_blocking, yield_now},
    time::timeout,
};

use crate::kit::{HANG, KEM, builders, configs, issue, name, new_ca, post_quantum_ca, run};

/// Runs `test` on this thread, beside a blocking pool of one.
fn on_one_thread(test: impl Future<Output = ()>) {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.max_blocking_threads(1).enable_all().build().unwrap();
    runtime.block_on(async { timeout(HANG, test).await.unwrap() });
}

/// Occupies the blocking pool until the result is dropped.
fn hold_the_pool() -> mpsc::Sender<()> {
    let (hold, held) = mpsc::channel();
    spawn_blocking(move || held.recv());
    hold
}

/// Gives `future` and all other tasks many turns, and tells whether it is still waiting.
async fn waits(future: impl Future) -> bool {
    tokio::select! {
        biased;
        _ = future => false,
        () = async { for _ in 0..100 { yield_now().await } } => true,
    }
}

async fn connect(
    client: &ClientConfig,
    server: &ServerConfig,
) -> Result<Stream<DuplexStream>, Error> {
    let ((near, far), server) = (duplex(1 << 16), server.clone());
    tokio::spawn(async move {
        let _open = Stream::accept(&server, far).await;
        std::future::pending::<()>().await
    });
    Stream::client(client, &name(), near).await
}

fn files_in(folder: &Path) -> usize {
    fs::read_dir(folder).unwrap().count()
}

#[test]
fn the_folder_is_read_on_the_blocking_pool_and_only_for_a_server_that_is_not_in_memory() {
    let (folder, server) = (tempdir().unwrap(), configs(Protocol::Kemtls).1);
    let caching = || builders(Protocol::Kemtls).0.cache_in_folder(folder.path());
    on_one_thread(async {
        connect(&caching().build_async().await.unwrap(), &server).await.unwrap();
        let client = caching().build_async().await.unwrap();

        let (hold, mut first) = (hold_the_pool(), pin!(connect(&client, &server)));
        assert!(waits(&mut first).await);
        drop(hold);
        assert_eq!(first.await.unwrap().negotiated().protocol, Protocol::KemtlsPdk);

        let _hold = hold_the_pool();
        let second = connect(&client, &server).await.unwrap();
        assert_eq!(second.negotiated().protocol, Protocol::KemtlsPdk);
    });
}

#[test]
fn the_call_that_verifies_finished_waits_for_the_pool_to_write_the_chain() {
    let (folder, (client, server)) = (tempdir().unwrap(), builders(Protocol::Kemtls));
    let client = client.cache_in_folder(folder.path()).send_before_server_finished(true);
    let (client, server) = (client.build().unwrap(), server.build().unwrap());
    on_one_thread(async {
        let mut stream = connect(&client, &server).await.unwrap();
        let hold = hold_the_pool();
        assert!(waits(stream.wait_until_established()).await);
        assert_eq!((stream.connection().is_established(), files_in(folder.path())), (true, 0));
        drop(hold);
        stream.wait_until_established().await.unwrap();
        assert_eq!(files_in(folder.path()), 1);
    });
}

#[test]
fn a_write_that_fails_on_the_pool_is_reported_and_harms_no_connection() {
    let (folder, (client, server)) = (tempdir().unwrap(), builders(Protocol::Kemtls));
    let client = client.cache_in_folder(folder.path()).build().unwrap();
    fs::create_dir(folder.path().join("localhost.pem")).unwrap();
    on_one_thread(async {
        let stream = connect(&client, &server.build().unwrap()).await.unwrap();
        assert!(stream.connection().cache_error().is_some());
    });
}

/// A post-quantum server and a classical one for the same name, and a client's folder.
struct Rivals {
    folder: TempDir,
    roots: TrustStore,
    strong: ServerConfig,
    weak: ServerConfig,
}

impl Rivals {
    fn new() -> Self {
        let cas = [post_quantum_ca(), new_ca()];
        let roots = cas.each_ref().map(|ca| ca.root().to_pem()).concat();
        let roots = TrustStore::from_bytes(roots.as_bytes()).unwrap();
        let [strong, weak] = cas.map(|ca| {
            ServerConfig::builder()
                .identity(issue(&ca, KEM))
                .handshake_timeout(HANG)
                .build()
                .unwrap()
        });
        Self { folder: tempdir().unwrap(), roots, strong, weak }
    }

    /// Each of these stands for a new process. It gets its stream before the server's Finished.
    fn client(&self) -> Builder<ClientConfig> {
        let client = ClientConfig::builder().trust(self.roots.clone()).handshake_timeout(HANG);
        client.cache_in_folder(self.folder.path()).send_before_server_finished(true)
    }

    async fn refuses_the_weak(&self, client: &ClientConfig) -> bool {
        matches!(connect(client, &self.weak).await, Err(Error::Downgrade { .. }))
    }
}

#[test]
fn a_downgrade_is_refused_while_the_chain_waits_for_the_pool_and_by_a_later_process() {
    let rivals = Rivals::new();
    on_one_thread(async {
        let client = rivals.client().build().unwrap();
        let mut stream = connect(&client, &rivals.strong).await.unwrap();
        let hold = hold_the_pool();
        assert!(waits(stream.wait_until_established()).await);
        assert!(rivals.refuses_the_weak(&client).await);

        // The write outlives its stream.
        drop((stream, hold));
        assert!(rivals.refuses_the_weak(&rivals.client().build().unwrap()).await);
    });
}

/// A key log that takes nothing while its receiver is set and the sender lives.
#[derive(Clone, Default)]
struct Stalling(Arc<Mutex<Option<mpsc::Receiver<()>>>>);

impl Write for Stalling {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let _ = self.0.lock().unwrap().as_ref().map(mpsc::Receiver::recv);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_weak_chain_whose_write_comes_late_does_not_replace_a_strong_one() {
    let (rivals, log, (stall, stalled)) = (Rivals::new(), Stalling::default(), mpsc::channel());
    let first = rivals.client().key_log(log.clone()).build().unwrap();
    let second = rivals.client().successor_of(&first).build().unwrap();
    run(async {
        let mut weak = connect(&first, &rivals.weak).await.unwrap();
        // The key log is written before the chain, and so holds it back.
        *log.0.lock().unwrap() = Some(stalled);
        while !weak.connection().is_established() {
            assert!(waits(weak.wait_until_established()).await);
        }
        let mut strong = connect(&second, &rivals.strong).await.unwrap();
        strong.wait_until_established().await.unwrap();
        drop(stall);
        weak.wait_until_established().await.unwrap();
        assert!(rivals.refuses_the_weak(&rivals.client().build().unwrap()).await);
    });
}

/// Notes the thread of each write.
#[derive(Clone, Default)]
struct KeyLog(Arc<Mutex<Vec<ThreadId>>>);

impl Write for KeyLog {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().push(thread::current().id());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn the_key_log_is_written_on_the_pool_before_a_handshake_returns() {
    let (logs, (client, server)) = ([(); 2].map(|()| KeyLog::default()), builders(Protocol::Tls13));
    let client = client.key_log(logs[0].clone()).build().unwrap();
    let server = server.key_log(logs[1].clone()).build().unwrap();
    on_one_thread(async {
        let ((near, far), name) = (duplex(1 << 16), name());
        tokio::try_join!(Stream::client(&client, &name, near), Stream::accept(&server, far))
            .unwrap();
        for log in logs {
            let threads = log.0.lock().unwrap();
            // Two secrets for the handshake, two for data, and the exporter's.
            assert_eq!(threads.len(), 5);
            assert!(!threads.contains(&thread::current().id()));
        }
    });
}
