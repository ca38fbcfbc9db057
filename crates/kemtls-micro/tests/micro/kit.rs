//! A CA, devices' keys, memory, and a heap that counts what each thread takes from it.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
    sync::LazyLock,
};

use kemtls::{
    Builder, Identity, ServerConfig,
    pki::{Ca, Request, Usage},
};
use kemtls_micro::{
    ML_KEM_512, ML_KEM_768, ML_KEM_1024,
    pdk::{Allocator, Config, Connection, Error, KeyKind, Memory, current_thread},
};

pub(crate) const KINDS: [(&str, KeyKind); 4] = [
    ("ML-KEM-512", KeyKind::MlKem512),
    ("ML-KEM-768", KeyKind::MlKem768),
    ("MLKEM768-X25519", KeyKind::Hybrid),
    ("ML-KEM-1024", KeyKind::MlKem1024),
];

pub(crate) static CA: LazyLock<Ca> = LazyLock::new(|| {
    let signature = kemtls::ALGORITHMS.signature("ML-DSA-44").unwrap();
    Ca::new_with(signature, signature, &kemtls::ALGORITHMS).unwrap()
});

pub(crate) fn issue(algorithm: &str, usage: Usage) -> Identity {
    issue_for("peer.test", algorithm, usage)
}

pub(crate) fn issue_for(name: &str, algorithm: &str, usage: Usage) -> Identity {
    let algorithm = kemtls::ALGORITHMS.key_algorithm(algorithm).unwrap();
    CA.issue(&Request::new(&[name], algorithm).usage(usage)).unwrap()
}

/// A Certificate message and its expanded key.
pub(crate) fn device(algorithm: &str) -> (Vec<u8>, Vec<u8>) {
    let identity = issue(algorithm, Usage::Client);
    let stored = identity.key().decapsulation_key().unwrap().private_key();
    let (kem, curve) = match algorithm {
        "ML-KEM-512" => (ML_KEM_512, 0),
        "ML-KEM-768" => (ML_KEM_768, 0),
        "ML-KEM-1024" => (ML_KEM_1024, 0),
        _ => (ML_KEM_768, 32),
    };
    let (seed, scalar) = stored.split_at(stored.len() - curve);
    let mut key = vec![0; kem.private_key_len()];
    kem.generate_from_seed(seed.last_chunk().unwrap(), &mut key).unwrap();
    key.extend([scalar, &identity.public_key().key()[kem.public_key_len()..]].concat());
    (kemtls_proto::certificate_message(identity.chain().certificates()).unwrap(), key)
}

pub(crate) fn serving(identity: &Identity) -> Builder<ServerConfig> {
    ServerConfig::builder().identity(identity.clone())
}

/// A server that requires a client's certificate.
pub(crate) fn asking(identity: &Identity) -> Builder<ServerConfig> {
    serving(identity).require_client_auth(CA.trust_store())
}

pub(crate) fn pinning(identity: &Identity) -> Config<'_> {
    Config::new(identity.public_key().spki()).unwrap()
}

/// Carries bytes both ways until neither side has any.
pub(crate) fn shuttle(
    client: &mut Connection<'_>,
    server: &mut kemtls::Connection,
) -> Result<(), Error> {
    loop {
        while let bytes @ [_, ..] = client.outgoing()? {
            let len = bytes.len();
            _ = server.receive(bytes);
            client.sent(len);
        }
        match client.receive(server.outgoing())? {
            0 => return Ok(()),
            len => server.sent(len),
        }
    }
}

#[global_allocator]
pub(crate) static ALLOCATOR: Allocator<Counting> = Allocator::over(Counting, current_thread);

pub(crate) fn memory(len: usize) -> Memory {
    Memory::new(&ALLOCATOR, vec![0xA5; len].leak())
}

thread_local! {
    /// How many blocks this thread has taken from the program's heap.
    static TAKEN: Cell<usize> = const { Cell::new(0) };
    /// The largest block that this thread can get.
    pub(crate) static LARGEST: Cell<usize> = const { Cell::new(usize::MAX) };
}

/// On a device without a heap, a block that a connection's memory cannot supply is a panic. Here it
/// comes from the heap, which this notices.
#[track_caller]
pub(crate) fn heapless<T>(call: impl FnOnce() -> T) -> T {
    let before = TAKEN.get();
    let result = call();
    assert_eq!(TAKEN.get(), before, "the connection's memory was not enough");
    result
}

/// Runs a callback, whose use of the heap is its own business.
pub(crate) fn uncounted<T>(call: impl FnOnce() -> T) -> T {
    let before = TAKEN.get();
    let result = call();
    TAKEN.set(before);
    result
}

pub(crate) struct Counting;

#[allow(unsafe_code)]
// SAFETY: every block is the system's.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        TAKEN.set(TAKEN.get() + 1);
        if layout.size() > LARGEST.get() {
            return std::ptr::null_mut();
        }
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}
