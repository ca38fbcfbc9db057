//! X25519 from `kemtls-kernels`.

#[cfg(test)]
mod comparison;

use std::{
    any::Any,
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use kemtls_kernels::{
    Cpu,
    sha256::{Hashing, MAX_BLOCKS, ShaCpu},
    x25519::{Job, Peer, Table, X25519},
};
use kemtls_traits::SecretBytes;
use subtle::ConstantTimeEq;
use zeroize::Zeroizing;

use super::{Exchange, KnownPoint, PendingAgreement, PendingHash, X25519Function};
use crate::permit::Permit;

/// A table costs about as much as it saves in this many exchanges, so a key gets one after them.
const USES_BEFORE_TABLE: usize = 6;

/// How many more tables this process may hold, of 61 KiB each.
static FREE_TABLES: AtomicUsize = AtomicUsize::new(64);

pub(super) fn x25519() -> Option<&'static dyn X25519Function> {
    Some(kernel(Cpu::enabled()?))
}

/// The most bytes that are worth leaving as a [`PendingHash`], if any are.
pub(crate) fn bytes_hashed_in_ladder() -> Option<usize> {
    static GAINS: OnceLock<bool> = OnceLock::new();
    let cpu = ShaCpu::new(Cpu::enabled()?)?;
    GAINS.get_or_init(|| cpu.gains()).then_some(64 * MAX_BLOCKS)
}

fn kernel(cpu: Cpu) -> &'static X25519 {
    static KERNEL: OnceLock<X25519> = OnceLock::new();
    KERNEL.get_or_init(|| X25519::new(cpu))
}

impl X25519Function for X25519 {
    fn point(&self, scalar: &[u8; 32]) -> [u8; 32] {
        self.public_key(scalar)
    }

    fn agree(&self, scalar: &[u8; 32], peer: &[u8; 32]) -> Option<SecretBytes> {
        with_secret(|secret| self.agree(scalar, peer, secret)).1
    }

    fn exchange(&self, scalar: &[u8; 32], peer: &[u8; 32]) -> Exchange {
        with_secret(|secret| self.exchange(scalar, Peer::Point(peer), secret))
    }

    fn runs_two_at_once(&self) -> bool {
        true
    }

    fn exchange_beside(
        &self,
        scalar: &[u8; 32],
        peer: &[u8; 32],
        pending: &mut dyn Any,
    ) -> Exchange {
        let Some(pending) = pending.downcast_mut::<PendingAgreement>() else {
            let peer =
                hashing(pending).map_or(Peer::Point(peer), |it| Peer::PointAndHashing(peer, it));
            return with_secret(|secret| self.exchange(scalar, peer, secret));
        };
        let exchange;
        (exchange, pending.secret) = with_secret(|secret| {
            let old = Job { scalar: &pending.scalar, peer: &pending.peer, secret };
            with_secret(|secret| self.exchange_and_agree(Job { scalar, peer, secret }, old))
        });
        exchange
    }

    fn agree_beside(
        &self,
        scalar: &[u8; 32],
        peer: &[u8; 32],
        pending: &mut dyn Any,
    ) -> Option<SecretBytes> {
        with_secret(|secret| self.agree_and_hash(Job { scalar, peer, secret }, hashing(pending))).1
    }

    fn keep(&'static self, peer: &[u8; 32]) -> Option<Box<dyn KnownPoint>> {
        Some(Box::new(Reused::new(self, peer, &FREE_TABLES)))
    }
}

/// A ladder's share of `pending`, if that is a [`PendingHash`]. It counts as done, so it must be run.
fn hashing(pending: &mut dyn Any) -> Option<Hashing<'_>> {
    let PendingHash { chain, bytes, hashed } = pending.downcast_mut()?;
    let all = bytes.get(*hashed..)?.as_chunks().0;
    let mut left = all;
    let hashing = Hashing::take(ShaCpu::new(Cpu::detected()?)?, chain, &mut left);
    *hashed += size_of_val(all) - size_of_val(left);
    Some(hashing)
}

/// What `work` returns, and the secret that it writes unless that is zero (RFC 7748, section 6.1).
fn with_secret<T>(work: impl FnOnce(&mut [u8; 32]) -> T) -> (T, Option<SecretBytes>) {
    let mut secret = Zeroizing::new([0; 32]);
    let result = work(&mut secret);
    let is_zero = secret.iter().fold(0, |any, byte| any | byte).ct_eq(&0);
    (result, (!bool::from(is_zero)).then(|| secret.as_slice().into()))
}

/// A peer's long-term key, which gets a table once it has been used enough and one is free.
struct Reused {
    kernel: &'static X25519,
    point: [u8; 32],
    uses: AtomicUsize,
    /// A point on the twist has `None`, and stays with the ladder.
    table: OnceLock<Option<(Table, Permit)>>,
    free_tables: &'static AtomicUsize,
}

impl Reused {
    fn new(kernel: &'static X25519, point: &[u8; 32], free_tables: &'static AtomicUsize) -> Self {
        Self { kernel, point: *point, uses: 0.into(), table: OnceLock::new(), free_tables }
    }

    fn table(&self) -> Option<&Table> {
        if self.table.get().is_none() && self.uses.fetch_add(1, Relaxed) >= USES_BEFORE_TABLE {
            let permit = Permit::take(self.free_tables)?;
            self.table.get_or_init(|| Some((self.kernel.table(&self.point)?, permit)));
        }
        self.table.get()?.as_ref().map(|(table, _)| table)
    }
}

impl KnownPoint for Reused {
    fn exchange(&self, scalar: &[u8; 32]) -> Exchange {
        let peer = self.table().map_or(Peer::Point(&self.point), Peer::Table);
        with_secret(|secret| self.kernel.exchange(scalar, peer, secret))
    }
}
