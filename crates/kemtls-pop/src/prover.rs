//! Key generation, which is also the prover (Algorithm 1).
//!
//! [`commit`] makes the key and the prover's commitments, in lines 1 to 14. The caller then builds
//! its request around the public key, and [`PendingKey::prove`] binds the proof to it, in lines 15
//! to 17.

use std::{fmt, process};

use crate::{
    Error, Options, Parameters, challenge,
    curve::{self, CurveKey},
    kernel::{self, BLOCK, Block},
    lattice::{KeyMap, Lanes},
    oracle::{Oracle, Tag},
    pack::pack,
    secret::{Buffer, declassify, wiping_stack},
    shares::{Expander, Sums},
    tree::{self, Tree},
    views::Viewer,
};

/// Makes a key from the system's randomness, bound to `ctx1`: whatever is known of the request
/// before the key exists. [`PendingKey::prove`] finishes the proof.
pub fn generate(
    parameters: Parameters,
    ctx1: &[u8],
    options: Options,
) -> Result<PendingKey, Error> {
    wiping_stack(|| {
        let curve = parameters.curve().map(CurveKey::generate).transpose()?;
        commit(parameters, ctx1, options, Coins::draw(parameters, Buffer::random)?, curve)
    })
}

/// A key whose proof awaits the rest of the request.
///
/// Two proofs from one commitment would reveal the private key. So this cannot be copied or stored,
/// and proving consumes it:
///
/// ```compile_fail,E0382
/// fn twice(key: kemtls_pop::PendingKey) {
///     let proofs = (key.prove(b"one name"), key.prove(b"another"));
/// }
/// ```
///
/// ```compile_fail,E0599
/// fn twice(key: kemtls_pop::PendingKey) {
///     let proofs = (key.clone().prove(b"one name"), key.prove(b"another"));
/// }
/// ```
///
/// For the same reason the child of a fork cannot prove it. A snapshot of the whole machine cannot
/// be noticed: never resume one twice.
pub struct PendingKey {
    /// The process that made it, which alone may prove it.
    process: u32,
    oracle: Oracle,
    /// The root of each repetition's seed tree.
    roots: Buffer<u8>,
    h1: Vec<u8>,
    opened: Vec<u8>,
    /// Each repetition's part of the proof, of which only the offset is written yet.
    responses: Vec<u8>,
    /// The digest of each view.
    views: Vec<u8>,
    public_key: Vec<u8>,
    private_key: Buffer<u8>,
    curve: Option<CurveKey>,
}

impl PendingKey {
    /// The public key, as a SubjectPublicKeyInfo's BIT STRING holds it.
    pub fn public_key(&self) -> &[u8] {
        &self.public_key
    }

    /// Binds the key to `ctx2`, which is usually the finished request.
    pub fn prove(self, ctx2: &[u8]) -> Result<ProvenKey, Error> {
        if self.process != process::id() {
            return Err(Error::Forked);
        }
        wiping_stack(|| self.respond(ctx2))
    }

    fn respond(self, ctx2: &[u8]) -> Result<ProvenKey, Error> {
        let Self {
            oracle,
            roots,
            h1,
            opened,
            mut responses,
            views,
            public_key,
            private_key,
            curve,
            ..
        } = self;
        let parameters = oracle.parameters;
        // Lines 15 and 16: h2 covers the views, and picks the hidden party of each repetition.
        let h2 = challenge::second_digest(&oracle, &h1, &public_key, ctx2, &opened, &views);
        let parts = responses.chunks_exact_mut(parameters.response_len());
        let parts = parts.zip(roots.chunks_exact(parameters.seed_len()));
        for (j, ((response, root), hidden)) in
            parts.zip(challenge::hidden_parties(&oracle, &h2)).enumerate()
        {
            tree::puncture(&oracle, j, root, hidden, response);
        }

        // Line 17.
        let mut proof = Vec::with_capacity(parameters.proof_len());
        for field in [&oracle.salt, &h1, &h2, &opened, &responses] {
            proof.extend_from_slice(field);
        }
        if let Some(curve) = curve {
            proof.extend(curve.sign(&curve::message(&oracle, ctx2, &proof))?);
        }
        check_len(&proof, parameters.proof_len())?;
        Ok(ProvenKey { parameters, public_key, private_key, proof })
    }
}

impl fmt::Debug for PendingKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PendingKey({})", self.oracle.parameters)
    }
}

/// A key and its one proof. The private key is wiped when this is dropped.
pub struct ProvenKey {
    parameters: Parameters,
    public_key: Vec<u8>,
    private_key: Buffer<u8>,
    proof: Vec<u8>,
}

impl ProvenKey {
    /// As [`PendingKey::public_key`].
    pub fn public_key(&self) -> &[u8] {
        &self.public_key
    }

    /// The content of PKCS#8's `privateKey`. For ML-KEM that is RFC 9935's `expandedKey`, for
    /// FrodoKEM the specification's private key, and for a hybrid the bare expanded key and then
    /// the scalar.
    pub fn private_key(&self) -> &[u8] {
        &self.private_key
    }

    /// The proof, which is public.
    pub fn proof(&self) -> &[u8] {
        &self.proof
    }
}

impl fmt::Debug for ProvenKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ProvenKey({})", self.parameters)
    }
}

/// All the randomness of the lattice half. No caller may supply it: the same coins twice would be
/// the same commitment twice.
pub(crate) struct Coins {
    pub(crate) salt: Buffer<u8>,
    /// The seed of the public matrix.
    pub(crate) rho: Buffer<u8>,
    pub(crate) value_seed: Buffer<u8>,
    pub(crate) roots: Buffer<u8>,
    /// The KEM's secret for implicit rejection.
    pub(crate) rejection: Buffer<u8>,
}

impl Coins {
    pub(crate) fn draw(
        parameters: Parameters,
        mut random: impl FnMut(usize) -> Result<Buffer<u8>, Error>,
    ) -> Result<Self, Error> {
        // A short seed would still give a key and a proof, but a weak key or too few repetitions.
        let mut draw = |len| random(len).and_then(|bytes| check_len(&bytes, len).map(|()| bytes));
        let mut coins = Self {
            salt: draw(parameters.digest_len())?,
            rho: draw(parameters.lattice().rho_len())?,
            value_seed: draw(parameters.digest_len())?,
            roots: draw(parameters.repetitions() * parameters.seed_len())?,
            rejection: draw(parameters.lattice().rejection_len())?,
        };
        // ρ is part of the public key.
        declassify(&mut *coins.rho);
        Ok(coins)
    }
}

/// Lines 1 to 14: everything before h2. The values, shares and sums are wiped when it returns.
pub(crate) fn commit(
    parameters: Parameters,
    ctx1: &[u8],
    options: Options,
    coins: Coins,
    curve: Option<CurveKey>,
) -> Result<PendingKey, Error> {
    let (lattice, repetitions) = (parameters.lattice(), parameters.repetitions());
    let oracle = Oracle::new(parameters, options.kernel, &coins.salt);
    // Line 1: M short values, which serve every repetition.
    let values =
        lattice.small(oracle.start(Tag::Values, &[&oracle.salt, &coins.value_seed]).finish());

    // Lines 2 to 5: each repetition shares the values among its parties, and commits to the
    // parties' seeds and to the offset.
    let mut responses = vec![0; repetitions * parameters.response_len()];
    let mut commitments = vec![0; repetitions * parameters.digest_len()];
    let mut sums: Vec<Option<Sums>> = (0..repetitions).map(|_| None).collect();
    let parts = responses.chunks_exact_mut(parameters.response_len());
    let parts = parts.zip(commitments.chunks_exact_mut(parameters.digest_len())).zip(&mut sums);
    options.for_each(
        parts.zip(coins.roots.chunks_exact(parameters.seed_len())).enumerate(),
        || Expander::new(&oracle),
        |expander, (j, (((response, commitment), sums), root))| {
            let sums = sums.insert(Sums::new(parameters));
            let mut hash = expander.expand(j, Tree::Whole { root }, sums);
            let offset = &mut response[parameters.response_len() - parameters.offset_len()..];
            add_offset(parameters, &values, sums, offset);
            hash.absorb(offset);
            hash.finish().fill(commitment);
        },
    );
    let sums: Vec<Sums> = sums.into_iter().collect::<Option<_>>().ok_or(Error::Internal)?;

    // Lines 7 and 8: h1 covers the commitments, and picks the values to open.
    let h1 = challenge::first_digest(&oracle, &coins.rho, ctx1, &commitments);
    let order = challenge::opening_order(&oracle, &h1);

    // Lines 9, 11, 13 and 14: each view is the key equation on a sum of shares.
    let map = KeyMap::new(lattice, options.kernel, &coins.rho);
    let mut views = vec![0; repetitions * parameters.depth() * parameters.digest_len()];
    options.for_each(
        views.chunks_exact_mut(parameters.depth() * parameters.digest_len()).zip(sums).enumerate(),
        || Viewer::new(&oracle, &map, &order),
        |viewer, (j, (digests, sums))| viewer.digest(j, &sums, None, digests),
    );

    // Lines 10 and 12: the values that stay closed are the secret and the error of the key.
    let (kept, to_open) = order.split_at(lattice.values());
    let mut key = Buffer::<Lanes>::zeroed(kept.len());
    key.iter_mut().zip(kept).for_each(|(lanes, &index)| lanes[0] = values[usize::from(index)]);
    map.apply(&mut key);
    let (mut public_key, expanded) =
        lattice.encode_keys(options.kernel, &key, &coins.rho, &coins.rejection);
    let (point, scalar) = curve.as_ref().map(|key| (&*key.point, &*key.scalar)).unwrap_or_default();
    public_key.extend_from_slice(point);
    let private_key = Buffer::concat(&[&parameters.private_key_header(), &expanded, scalar]);
    check_len(&public_key, parameters.public_key_len())?;
    check_len(&private_key, parameters.private_key_len())?;

    // The other values go into the proof, each plus β so that none is negative.
    let code = |&index: &u16| lattice.ring().add(values[usize::from(index)], lattice.bound);
    let mut opened = vec![0; parameters.opened_len()];
    pack(lattice.opened_bits(), &to_open.iter().map(code).collect::<Vec<_>>(), &mut opened);

    Ok(PendingKey {
        process: process::id(),
        oracle,
        roots: coins.roots,
        h1,
        opened,
        responses,
        views,
        public_key,
        private_key,
        curve,
    })
}

fn check_len(value: &[u8], expected: usize) -> Result<(), Error> {
    if value.len() == expected { Ok(()) } else { Err(Error::Internal) }
}

/// Line 4: writes the offset Δ that makes the shares sum to `values`, and adds it to the share of
/// party 0, which is in every half sum.
fn add_offset(parameters: Parameters, values: &[u16], sums: &mut Sums, packed: &mut [u8]) {
    let ring = parameters.lattice().ring();
    let mut offsets = Buffer::<Block>::zeroed(values.len().div_ceil(BLOCK));
    kernel::entries_mut(&mut offsets)[..values.len()].copy_from_slice(values);
    for ((halves, total), offset) in sums.columns().zip(offsets.iter_mut()) {
        offset.update(total, |value, total| ring.sub(value, ring.reduce(total)));
        halves.iter_mut().for_each(|half| half.update(offset, |sum, offset| ring.add(sum, offset)));
    }
    pack(parameters.lattice().bits, &kernel::entries_mut(&mut offsets)[..values.len()], packed);
}
