//! The prover and the verifier, holding every party's share at once.

use super::{Kem, lp, pack, shake, u16s, unpack};
use crate::{
    prover::Coins,
    tests::{CTX1, CTX2},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cheat {
    None,
    /// Writes a coefficient of the public key with q added.
    UnreducedKey,
    /// Writes an entry of the last offset with q added.
    UnreducedOffset,
    OffsetPadding,
    OpenedPadding,
    /// Commits to this value at every 16th index, and is honest about it.
    LargeValues(u32),
    /// The same, but opens such values as 0.
    DeniedValues(u32),
    /// Keeps the key's values long, by auditing a set of its own choice.
    ChosenAudit,
    /// Claims another's key, with views that fit it if the parties of its own choice stay hidden.
    ChosenParties,
    /// Replaces the key by a long one once the audit is known, and the offsets to match.
    LateOffsets,
    /// Claims another's key, and is otherwise honest.
    OthersKey,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Check {
    KeyRange,
    OffsetRange,
    Padding,
    OpenedRange,
    H1,
    H2,
}

pub(crate) struct Made {
    pub(crate) public_key: Vec<u8>,
    pub(crate) private_key: Vec<u8>,
    pub(crate) proof: Vec<u8>,
}

#[derive(Clone)]
pub(crate) struct Model {
    pub(crate) kem: Kem,
    pub(crate) d: usize,
    pub(crate) tau: usize,
    /// A hybrid's point, which follows the lattice key.
    pub(crate) point: Vec<u8>,
}

impl Model {
    pub(crate) fn new(kem: Kem, parties: u32) -> Self {
        let d = parties.ilog2() as usize;
        Self { kem, d, tau: kem.kappa.div_ceil(d), point: Vec::new() }
    }

    pub(crate) fn prove(&self, coins: &Coins, cheat: Cheat) -> Made {
        let Kem { q, w, u, beta, m, sigma, .. } = self.kem;
        let (l, n, salt) = (self.kem.kappa / 8, 1 << self.d, &*coins.salt);
        let mut v = self.kem.small(&self.x(0, &[salt, &coins.value_seed], 2 * m));
        match cheat {
            Cheat::LargeValues(x) | Cheat::DeniedValues(x) => {
                v.iter_mut().step_by(16).for_each(|v| *v = x)
            }
            Cheat::ChosenAudit => v[..sigma].fill(q / 3),
            _ => {}
        }

        let (mut trees, mut shares, mut coms, mut offsets, mut c) =
            (vec![], vec![], vec![], vec![], vec![]);
        for j in 0..self.tau {
            let mut tree = vec![None; 2 * n];
            tree[1] = Some(coins.roots[j * l..][..l].to_vec());
            let (z, com) = self.expand(salt, j, &mut tree);
            let mut delta = self.minus(&v, &self.sum(&z, |_| true));
            if cheat == Cheat::UnreducedOffset && j == self.tau - 1 {
                *delta.iter_mut().rfind(|entry| **entry + q < 1 << w).unwrap() += q;
            }
            let mut offset = pack(w, &delta);
            if cheat == Cheat::OffsetPadding && j == self.tau - 1 {
                *offset.last_mut().unwrap() |= 0x80;
            }
            c.extend(self.h(9, &[salt, &(j as u16).to_le_bytes(), &com.concat(), &offset]));
            trees.push(tree);
            shares.push(z);
            coms.push(com);
            offsets.push(offset);
        }
        let h1 = self.h(4, &[salt, &coins.rho, &lp(CTX1), &c]);
        let audit = self.audit(&h1, cheat);
        if cheat == Cheat::LateOffsets {
            (0..m).filter(|&i| !audit[i]).for_each(|i| v[i] = q / 3);
            offsets =
                shares.iter().map(|z| pack(w, &self.minus(&v, &self.sum(z, |_| true)))).collect();
        }

        let a = self.kem.matrix(&coins.rho);
        let mut y = self.g(&a, &audit, &v);
        match cheat {
            Cheat::OthersKey | Cheat::ChosenParties => y[..sigma / 2].fill(7),
            Cheat::DeniedValues(x) => {
                y[sigma / 2..].iter_mut().filter(|y| **y == x).for_each(|y| *y = 0)
            }
            Cheat::UnreducedKey => {
                *y[..sigma / 2].iter_mut().rfind(|b| **b + q < 4096).unwrap() += q
            }
            _ => {}
        }
        let public_key = self.kem.public_key(&y[..sigma / 2], &coins.rho);
        let private_key =
            self.kem.private_key(&select(&v, &audit, false), &public_key, &coins.rejection);
        let public_key = [public_key, self.point.clone()].concat();
        let mut opened =
            pack(u, &y[sigma / 2..].iter().map(|v| (v + beta) % q).collect::<Vec<_>>());
        if cheat == Cheat::OpenedPadding {
            *opened.last_mut().unwrap() |= 0x80;
        }

        let mut digests = Vec::new();
        for (j, z) in shares.iter_mut().enumerate() {
            z[0] = self.plus(&z[0], &unpack(w, &offsets[j], m));
            for d in 0..self.d {
                let view = if cheat == Cheat::ChosenParties && (j % n) >> d & 1 == 0 {
                    self.minus(&y, &self.g(&a, &audit, &self.sum(z, |i| i >> d & 1 == 1)))
                } else {
                    self.g(&a, &audit, &self.sum(z, |i| i >> d & 1 == 0))
                };
                digests.extend(self.h(6, &[&header(salt, j, d), &pack(w, &view)]));
            }
        }
        let h2 = self.h(7, &[salt, &h1, &lp(&public_key), &lp(CTX2), &opened, &digests]);

        let mut proof = [salt, &h1, &h2, &opened].concat();
        for (j, r) in self.hidden(&h2, cheat).into_iter().enumerate() {
            (0..self.d).for_each(|d| proof.extend(trees[j][((n + r) >> d) ^ 1].as_ref().unwrap()));
            proof.extend([&coms[j][r][..], &offsets[j]].concat());
        }
        Made { public_key, private_key, proof }
    }

    /// The checks that fail, if the challenges are those that `allowed` lets the prover choose.
    pub(crate) fn failures(
        &self,
        public_key: &[u8],
        mut proof: &[u8],
        allowed: Cheat,
    ) -> Vec<Check> {
        let Kem { q, w, u, beta, m, sigma, .. } = self.kem;
        let (l, n) = (self.kem.kappa / 8, 1 << self.d);
        let mut take = |len: usize| proof.split_off(..len).unwrap();
        let (salt, h1, h2) = (take(2 * l), take(2 * l), take(2 * l));
        let opened = take((u * (m - sigma)).div_ceil(8));
        let codes = unpack(u, opened, m - sigma);
        let (b, rho) = self.kem.read_public_key(public_key);
        let y: Vec<u32> =
            b.iter().copied().chain(codes.iter().map(|code| (code + q - beta) % q)).collect();
        let (a, audit) = (self.kem.matrix(&rho), self.audit(h1, allowed));

        let (mut c, mut digests, mut reduced, mut padded) =
            (vec![], vec![], true, pack(u, &codes) == opened);
        for (j, r) in self.hidden(h2, allowed).into_iter().enumerate() {
            let mut tree = vec![None; 2 * n];
            (0..self.d).for_each(|d| tree[((n + r) >> d) ^ 1] = Some(take(l).to_vec()));
            let (mut z, mut com) = self.expand(salt, j, &mut tree);
            com[r] = take(2 * l).to_vec();
            let offset = take((w * m).div_ceil(8));
            let delta = unpack(w, offset, m);
            reduced &= delta.iter().all(|&entry| entry < q);
            padded &= pack(w, &delta) == offset;
            if r != 0 {
                z[0] = self.plus(&z[0], &delta);
            }
            c.extend(self.h(9, &[salt, &(j as u16).to_le_bytes(), &com.concat(), offset]));
            for d in 0..self.d {
                let seen = self.g(&a, &audit, &self.sum(&z, |i| i >> d & 1 != r >> d & 1));
                let view = if r >> d & 1 == 1 { seen } else { self.minus(&y, &seen) };
                digests.extend(self.h(6, &[&header(salt, j, d), &pack(w, &view)]));
            }
        }
        assert!(proof.is_empty());
        let checks = [
            (Check::KeyRange, b.iter().all(|&entry| entry < q)),
            (Check::OffsetRange, reduced),
            (Check::Padding, padded),
            (Check::OpenedRange, codes.iter().all(|&code| code <= 2 * beta)),
            (Check::H1, self.h(4, &[salt, &rho, &lp(CTX1), &c]) == h1),
            (Check::H2, self.h(7, &[salt, h1, &lp(public_key), &lp(CTX2), opened, &digests]) == h2),
        ];
        checks.into_iter().filter(|(_, holds)| !holds).map(|(check, _)| check).collect()
    }

    pub(crate) fn pid(&self) -> Vec<u8> {
        let sizes = [self.tau, self.kem.m].map(|size| (size as u16).to_le_bytes());
        [&[1, self.kem.id, self.d as u8, 1], sizes.as_flattened()].concat()
    }

    pub(crate) fn h(&self, tag: u8, parts: &[&[u8]]) -> Vec<u8> {
        self.x(tag, parts, self.kem.kappa / 4)
    }

    pub(crate) fn hidden(&self, h2: &[u8], cheat: Cheat) -> Vec<usize> {
        match cheat {
            Cheat::ChosenParties => (0..self.tau).map(|j| j % (1 << self.d)).collect(),
            _ => {
                u16s(&self.x(8, &[h2], 2 * self.tau)).map(|r| r as usize % (1 << self.d)).collect()
            }
        }
    }

    fn x(&self, tag: u8, parts: &[&[u8]], len: usize) -> Vec<u8> {
        shake(self.kem.kappa, &[&[tag][..], &self.pid(), &parts.concat()].concat(), len)
    }

    /// The shares and commitments below the known nodes. Those of other parties are empty.
    fn expand(
        &self,
        salt: &[u8],
        j: usize,
        tree: &mut [Option<Vec<u8>>],
    ) -> (Vec<Vec<u32>>, Vec<Vec<u8>>) {
        let n = 1 << self.d;
        for a in 1..n {
            if let Some(node) = &tree[a] {
                let both = self.h(1, &[&header(salt, j, a), node]);
                tree[2 * a] = Some(both[..both.len() / 2].to_vec());
                tree[2 * a + 1] = Some(both[both.len() / 2..].to_vec());
            }
        }
        let party = |i: usize| {
            let m = [header(salt, j, i), tree[n + i].clone()?].concat();
            Some((self.kem.uniform(&self.x(2, &[&m], self.kem.stream_len())), self.h(3, &[&m])))
        };
        (0..n).map(|i| party(i).unwrap_or_default()).unzip()
    }

    fn audit(&self, h1: &[u8], cheat: Cheat) -> Vec<bool> {
        let Kem { m, sigma, .. } = self.kem;
        if cheat == Cheat::ChosenAudit {
            return (0..m).map(|i| i >= sigma).collect();
        }
        let (stream, mut p) = (self.x(5, &[h1], 4 * m), (0..m).collect::<Vec<_>>());
        let mut draws = u16s(&stream);
        for t in 0..m - sigma {
            let bit_length = usize::BITS - (m - t - 1).leading_zeros();
            let a = draws.by_ref().map(|a| a as usize % (1 << bit_length)).find(|&a| a < m - t);
            p.swap(t, t + a.unwrap());
        }
        let mut audit = vec![false; m];
        p[..m - sigma].iter().for_each(|&i| audit[i] = true);
        audit
    }

    fn g(&self, a: &[Vec<u16>], audit: &[bool], z: &[u32]) -> Vec<u32> {
        [self.kem.f(a, &select(z, audit, false)), select(z, audit, true)].concat()
    }

    fn sum(&self, z: &[Vec<u32>], within: impl Fn(usize) -> bool) -> Vec<u32> {
        let mut sum = vec![0; self.kem.m];
        for i in (0..z.len()).filter(|&i| within(i)) {
            sum.iter_mut().zip(&z[i]).for_each(|(sum, entry)| *sum += entry);
        }
        sum.iter().map(|entry| entry % self.kem.q).collect()
    }

    fn plus(&self, a: &[u32], b: &[u32]) -> Vec<u32> {
        a.iter().zip(b).map(|(a, b)| (a + b) % self.kem.q).collect()
    }

    fn minus(&self, a: &[u32], b: &[u32]) -> Vec<u32> {
        a.iter().zip(b).map(|(a, b)| (a + self.kem.q - b) % self.kem.q).collect()
    }
}

fn header(salt: &[u8], j: usize, index: usize) -> Vec<u8> {
    [salt, &(j as u16).to_le_bytes(), &(index as u32).to_le_bytes()].concat()
}

fn select(z: &[u32], audit: &[bool], inside: bool) -> Vec<u32> {
    z.iter().zip(audit).filter(|(_, audited)| **audited == inside).map(|(z, _)| *z).collect()
}
