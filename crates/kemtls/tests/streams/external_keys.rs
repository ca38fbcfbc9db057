//! Streams whose key is elsewhere or slow: they wait for it without holding up other connections.

#[allow(dead_code, reason = "its main")]
#[path = "../../examples/external_key.rs"]
mod example;

use std::{
    env, fs,
    future::pending,
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    path::Path,
    process::{Child, Command, Stdio},
    sync::{Arc, Condvar, LazyLock, Mutex, OnceLock, mpsc},
    thread,
};

use kemtls::{
    ALGORITHMS, Builder, ClientConfig, Connection, Error, ExternalKey, Identity, KeyFuture,
    KeyRequest, KeyResult, Protocol, ServerConfig, Setting, algorithms::*, blocking, tokio::Stream,
};
use tokio::{
    io::{AsyncWriteExt, DuplexStream, duplex},
    sync::Semaphore,
    task::{JoinHandle, yield_now},
};

use crate::kit::*;

/// Runs on a runtime with one thread, which a handshake that blocked would stop for good.
fn on_one_thread(test: impl Future<Output = ()> + Send + 'static) {
    let (done, result) = mpsc::channel();
    thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(test);
        done.send(()).unwrap();
    });
    result.recv_timeout(HANG).expect("the test failed or hangs");
}

type Handshake = JoinHandle<Result<Stream<DuplexStream>, Error>>;

/// Starts both sides in tasks, and gives the client's and the server's.
fn start(client: &ClientConfig, server: &ServerConfig) -> (Handshake, Handshake) {
    let ((near, far), client) = (duplex(1 << 20), client.clone());
    (tokio::spawn(async move { Stream::client(&client, &name(), near).await }), accept(server, far))
}

fn accept(server: &ServerConfig, transport: DuplexStream) -> Handshake {
    let server = server.clone();
    tokio::spawn(async move { Stream::accept(&server, transport).await })
}

async fn finish((client, server): (Handshake, Handshake)) -> Protocol {
    let (client, _server) = (client.await.unwrap().unwrap(), server.await.unwrap().unwrap());
    client.negotiated().protocol
}

async fn quick_handshake() {
    let (client, server) = configs(Protocol::Kemtls);
    finish(start(&client, &server)).await;
}

fn pinning(identity: &Identity) -> Builder<ClientConfig> {
    ClientConfig::builder().pin(identity.public_key().clone()).handshake_timeout(HANG)
}

fn server_with(identity: &Identity, key: impl ExternalKey) -> Builder<ServerConfig> {
    ServerConfig::builder().external_identity(identity.chain().clone(), key).handshake_timeout(HANG)
}

fn decapsulate(identity: &Identity, request: &KeyRequest) -> KeyResult {
    Ok(identity.key().decapsulation_key().unwrap().decapsulate(&request.input)?)
}

/// A key that only a task can await.
struct Remote<F>(F);

impl<F: Fn(KeyRequest) -> KeyFuture + Send + Sync + 'static> ExternalKey for Remote<F> {
    fn perform(&self, _: &KeyRequest) -> KeyResult {
        panic!("a thread was taken")
    }

    fn start(&self, request: &KeyRequest) -> Option<KeyFuture> {
        Some(self.0(request.clone()))
    }
}

#[test]
fn many_handshakes_await_a_remote_key_at_once_on_one_thread() {
    on_one_thread(async {
        let identity = issue(&CA, KEM);
        let (held, all_asked) = (identity.clone(), Arc::new(tokio::sync::Barrier::new(100)));
        let key = Remote(move |request| -> KeyFuture {
            let (held, all_asked) = (held.clone(), all_asked.clone());
            Box::pin(async move {
                all_asked.wait().await;
                decapsulate(&held, &request)
            })
        });
        let (client, server) =
            (pinning(&identity).build().unwrap(), server_with(&identity, key).build().unwrap());
        for handshake in (0..100).map(|_| start(&client, &server)).collect::<Vec<_>>() {
            assert_eq!(finish(handshake).await, Protocol::KemtlsPdk);
        }
    });
}

#[test]
fn a_clients_key_that_blocks_holds_up_no_other_connection() {
    on_one_thread(async {
        let (identity, asked) = (issue(&CA, KEM), Arc::new(Semaphore::new(0)));
        let (release, released) = mpsc::channel::<()>();
        let (held, asking, released) = (identity.clone(), asked.clone(), Mutex::new(released));
        let key = move |request: &KeyRequest| {
            asking.add_permits(1);
            released.lock().unwrap().recv()?;
            decapsulate(&held, request)
        };
        let (client, server) = builders(Protocol::Kemtls);
        let client = client.external_identity(identity.chain().clone(), key).build().unwrap();
        let waiting =
            start(&client, &server.require_client_auth(CA.trust_store()).build().unwrap());
        drop(asked.acquire().await);
        quick_handshake().await;
        release.send(()).unwrap();
        finish(waiting).await;
    });
}

#[test]
fn keys_that_hang_take_64_threads_each_and_256_in_all() {
    on_one_thread(async {
        let (asked, released) = (Arc::new(Semaphore::new(0)), Arc::new(OnceLock::new()));
        let mut waiting = Vec::new();
        for newly_asked in [64, 64, 64, 64, 0] {
            let identity = issue(&CA, KEM);
            let (held, asking, released) = (identity.clone(), asked.clone(), released.clone());
            let key = move |request: &KeyRequest| {
                asking.add_permits(1);
                released.wait();
                decapsulate(&held, request)
            };
            let client = pinning(&identity).build().unwrap();
            let server = server_with(&identity, key).build().unwrap();
            waiting.extend((0..66).map(|_| start(&client, &server)));
            asked.acquire_many(newly_asked).await.unwrap().forget();
            quick_handshake().await;
            tokio::task::spawn_blocking(|| ()).await.unwrap();
            assert_eq!(asked.available_permits(), 0);
        }
        released.set(()).unwrap();
        for handshake in waiting {
            assert_eq!(finish(handshake).await, Protocol::KemtlsPdk);
        }
    });
}

#[test]
fn a_key_that_never_answers_ends_at_the_time_limit_or_when_the_client_leaves() {
    on_one_thread(async {
        let identity = issue(&CA, SIGNATURE);
        let silent = || server_with(&identity, Remote(|_| -> KeyFuture { Box::pin(pending()) }));
        let client = pinning(&identity).build().unwrap();

        let (_client, server) = start(&client, &silent().handshake_timeout(SHORT).build().unwrap());
        let error = server.await.unwrap().unwrap_err();
        assert!(matches!(error, Error::KeyTimeout { .. }), "{error}");
        assert_eq!(error.setting(), Some(Setting::HandshakeTimeout));

        let (socket, server) = hello_to(&client, &silent().build().unwrap()).await;
        yield_now().await;
        drop(socket);
        assert!(matches!(server.await.unwrap(), Err(Error::Abandoned)));
    });
}

/// Sends a hello, and nothing more.
async fn hello_to(client: &ClientConfig, server: &ServerConfig) -> (DuplexStream, Handshake) {
    let (mut near, far) = duplex(1 << 20);
    near.write_all(Connection::client(client, &name()).unwrap().outgoing()).await.unwrap();
    (near, accept(server, far))
}

/// X25519 as a slow group, whose answers wait until the test opens the gate.
#[derive(Default)]
struct Gated {
    /// How many answers have begun, and whether the gate is open.
    state: Mutex<(usize, bool)>,
    opened: Condvar,
}

static X25519: LazyLock<&dyn Kem> = LazyLock::new(|| ALGORITHMS.group("X25519").unwrap().kem);

impl Kem for Gated {
    fn sizes(&self) -> KemSizes {
        X25519.sizes()
    }

    fn generate(&self, random: &mut dyn Random) -> Result<SecretBytes, CryptoError> {
        X25519.generate(random)
    }

    fn public_key(&self, private_key: &[u8]) -> Result<Vec<u8>, CryptoError> {
        X25519.public_key(private_key)
    }

    fn encapsulate(
        &self,
        key: &[u8],
        random: &mut dyn Random,
        out: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        self.state.lock().unwrap().0 += 1;
        drop(self.opened.wait_while(self.state.lock().unwrap(), |(_, is_open)| !*is_open));
        X25519.encapsulate(key, random, out)
    }

    fn decapsulate(&self, private: &[u8], ciphertext: &[u8]) -> Result<SecretBytes, CryptoError> {
        X25519.decapsulate(private, ciphertext)
    }
}

#[test]
fn a_slow_algorithm_queues_apart_and_loses_the_clients_that_leave_or_run_out_of_time() {
    on_one_thread(async {
        let gate: &Gated = Box::leak(Box::default());
        let info = Info::new("Gated", Family::Classical, 0, Status::Standard).with_cost(Cost::Slow);
        let mut table = ALGORITHMS.clone();
        table.groups = vec![&*Box::leak(Box::new(Group::new(info, 0x1D, gate)))].into();
        let gated = || builders(Protocol::Kemtls).1.algorithms(table.clone());
        let client = builders(Protocol::Kemtls).0.groups(["X25519"]).build().unwrap();
        let server = gated().build().unwrap();

        let working = start(&client, &server);
        while gate.state.lock().unwrap().0 == 0 {
            yield_now().await;
        }
        let patient = start(&client, &server);
        let (socket, abandoned) = hello_to(&client, &server).await;
        let (_socket, late) =
            hello_to(&client, &gated().handshake_timeout(SHORT).build().unwrap()).await;

        quick_handshake().await;
        let (other_client, other) = builders(Protocol::Kemtls);
        let other_client = other_client.groups(["HQC-1"]).build().unwrap();
        finish(start(&other_client, &other.groups(["HQC-1"]).build().unwrap())).await;
        drop(socket);
        assert!(matches!(abandoned.await.unwrap(), Err(Error::Abandoned)));
        assert!(matches!(late.await.unwrap(), Err(Error::QueueTimeout { .. })));
        assert_eq!(gate.state.lock().unwrap().0, 1);

        gate.state.lock().unwrap().1 = true;
        gate.opened.notify_all();
        finish(working).await;
        finish(patient).await;
        assert_eq!(gate.state.lock().unwrap().0, 2);
    });
}

#[test]
fn slow_steps_stay_on_the_tasks_thread_when_told_to() {
    for offloads in [true, false] {
        let (client, server) = builders(Protocol::Kemtls);
        let client = client.groups(["HQC-1"]).offload_slow_steps(offloads).build().unwrap();
        let server = server.groups(["HQC-1"]).offload_slow_steps(offloads).build().unwrap();
        let threads = Arc::new(Mutex::new(0));
        let started = threads.clone();
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_all().on_thread_start(move || *started.lock().unwrap() += 1);
        runtime.build().unwrap().block_on(async { finish(start(&client, &server)).await });
        assert_eq!(*threads.lock().unwrap() > 0, offloads);
    }
}

/// Ends the process when the test does.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

/// The other process is this test again, which finds its folder in the environment.
#[test]
fn the_example_serves_with_a_key_in_another_process() {
    const FOLDER: &str = "KEMTLS_TEST_KEY_SERVICE";
    let paths = |folder: &Path| (folder.join("key.sock"), folder.join("server.key"));
    if let Some(folder) = env::var_os(FOLDER) {
        let (socket, key) = paths(folder.as_ref());
        return example::key_service(&socket, &key).unwrap();
    }
    for protocol in PROTOCOLS {
        let (identity, folder) = (issue(&CA, key_for(protocol)), tempfile::tempdir().unwrap());
        let (socket, key) = paths(folder.path());
        fs::write(key, &*identity.key().to_pem()).unwrap();
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["the_example_serves_with_a_key", "--nocapture"]).env(FOLDER, folder.path());
        let mut service =
            Process(command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap());
        let mut lines = BufReader::new(service.0.stderr.take().unwrap()).lines();
        assert!(lines.next().unwrap().unwrap().starts_with("holding a key"));

        let server = server_with(&identity, example::KeyService { socket }).build().unwrap();
        let client = ClientConfig::builder().trust(CA.trust_store()).handshake_timeout(HANG);
        let client = if protocol == Protocol::KemtlsPdk { pinning(&identity) } else { client };
        let client = client.resumption(false).build().unwrap();

        let listener = run(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let serving = run(async { Some(tokio::spawn(example::serve(server.clone(), listener))) });
        let mut stream = blocking::Stream::connect(&client, &address).unwrap();
        let mut echo = String::new();
        stream.write_all(b"hello").and_then(|()| stream.close()).unwrap();
        stream.read_to_string(&mut echo).unwrap();
        assert_eq!((echo.as_str(), stream.negotiated().protocol), ("hello", protocol));

        // A blocking server uses the same key.
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let blocking_address = listener.local_addr().unwrap().to_string();
        let accepting =
            thread::spawn(move || blocking::Stream::accept(&server, listener.accept()?.0));
        let _stream = blocking::Stream::connect(&client, &blocking_address).unwrap();
        accepting.join().unwrap().unwrap();

        drop(service);
        let error = blocking::Stream::connect(&client, &address).unwrap_err();
        assert!(error.to_string().contains("internal_error"), "{error}");
        serving.inspect(JoinHandle::abort);
    }
}
