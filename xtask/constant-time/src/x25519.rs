//! The X25519 kernel's cases for the timing test and for the trace.

use std::{hint::black_box, rc::Rc};

use constant_time::Result;
use kemtls_kernels::{
    Cpu,
    sha256::{Hashing, ShaCpu},
    x25519::{Job, Peer, Table, X25519},
};

use crate::{
    planted, stream,
    timed::{LIMIT, Work, score},
    traced::mark,
};

/// The kernel, and a peer's key in both its forms.
struct Setting {
    x25519: X25519,
    peer: [u8; 32],
    table: Table,
    sha: ShaCpu,
}

/// An operation to time or trace. It takes a scalar, and writes a secret or a public key.
type Operation = fn(&Setting, &[u8; 32], &mut [u8; 32]);

const OPERATIONS: [(&str, Operation); 6] = [
    ("public key", |with, scalar, out| *out = with.x25519.public_key(scalar)),
    ("agreement", |with, scalar, out| with.x25519.agree(scalar, &with.peer, out)),
    ("exchange", |with, scalar, out| {
        black_box(with.x25519.exchange(scalar, Peer::Point(&with.peer), out));
    }),
    ("exchange by table", |with, scalar, out| {
        black_box(with.x25519.exchange(scalar, Peer::Table(&with.table), out));
    }),
    ("agreement with hashing", |with, scalar, secret| {
        let (mut chain, blocks) = ([1; 8], [[scalar[0]; 64]; 20]);
        let hashing = Hashing::take(with.sha, &mut chain, &mut &blocks[..]);
        with.x25519.agree_and_hash(Job { scalar, peer: &with.peer, secret }, Some(hashing));
        black_box(chain);
    }),
    ("two at once", |with, scalar, secret| {
        let (peer, other) = (&with.peer, &scalar.map(|byte| byte.rotate_left(3)));
        let old = Job { scalar: other, peer, secret: &mut [0; 32] };
        black_box(with.x25519.exchange_and_agree(Job { scalar, peer, secret }, old));
    }),
];

impl Setting {
    /// A `mask` of 0xFF gives an ordinary peer, and one of 0 a peer of small order.
    fn new(cpu: Cpu, mask: u8) -> Result<Self> {
        let x25519 = X25519::new(cpu);
        let peer = x25519.public_key(&[1; 32]).map(|byte| byte & mask);
        let table = x25519.table(&peer).ok_or("the peer's key is on the twist")?;
        let sha = ShaCpu::new(cpu).ok_or("this CPU lacks the SHA extensions")?;
        Ok(Self { x25519, peer, table, sha })
    }
}

/// Times the scalar with the fewest bits set against fresh ones.
pub(crate) fn timed(pairs: u32) -> Result<()> {
    let Some(cpu) = Cpu::detected() else {
        println!("x25519   not timed: this CPU lacks AVX-512 IFMA");
        return Ok(());
    };
    let setting = Rc::new(Setting::new(cpu, 0xff)?);
    // These are quick, so they can be timed more often than a code-based KEM. It takes this many
    // of the thorough run's pairs to see a comb that multiplies by zeros.
    let score_of = |operation: Operation| {
        score(50 * pairs, &|bytes, class| {
            let scalar = bytes.first_chunk().ok_or("too few bytes")?.map(|byte| byte & class);
            let setting = setting.clone();
            Ok(Box::new(move || {
                operation(&setting, &scalar, black_box(&mut [0; 32]));
                Ok(())
            }) as Work)
        })
    };

    let planted = score_of(|with, scalar, out| {
        planted::planted_double_and_add(scalar);
        with.x25519.agree(scalar, &with.peer, out);
    })?;
    println!("x25519   timed: a planted double-and-add scores {planted:.1}");
    if planted <= LIMIT {
        return Err("the timing test missed the leak planted in X25519".into());
    }
    for (name, operation) in OPERATIONS {
        let score = score_of(operation)?;
        println!("x25519   timed: {name} {score:.1}");
        if score > LIMIT {
            return Err(format!("the time of X25519's {name} depends on the scalar").into());
        }
    }
    Ok(())
}

/// One of the two runs has a peer of small order, so a zero denominator must not show either.
pub(crate) fn traced(secret: &str) -> Result<()> {
    let cpu = Cpu::detected().ok_or("the X25519 kernel cannot run here")?;
    // Both runs take the same steps before the mark too, since the trace shows walks of page tables.
    let setting = Setting::new(cpu, black_box(0xff * u8::from(secret != "2")))?;
    let scalars = stream(secret.as_bytes())(32 * OPERATIONS.len());
    mark();
    for ((_, operation), scalar) in OPERATIONS.iter().zip(scalars.as_chunks().0) {
        operation(&setting, scalar, black_box(&mut [0; 32]));
    }
    mark();
    Ok(())
}
