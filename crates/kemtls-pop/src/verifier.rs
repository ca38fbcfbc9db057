//! The verifier (Algorithm 2). Everything that it reads is public, so its time may vary.
//!
//! It derives both challenges from the digests in the proof, rebuilds what the prover must have
//! committed to, and accepts if that gives the same two digests.

use crate::{
    Error, Options, Parameters, challenge, curve,
    kernel::{self, BLOCK, Block},
    lattice::{Family, KeyMap, ML_KEM_Q},
    oracle::Oracle,
    pack::{has_zero_padding, unpack},
    shares::{Expander, Sums},
    tree::Tree,
    views::{Complement, Viewer},
};

/// Checks that whoever fixed `ctx1` and `ctx2` knew the private half of `public_key`.
///
/// Lengths, encodings and a hybrid's signature are checked before the costly part, whose time
/// grows with [`Parameters::parties`]. A service should hold `parameters` to a list of its own.
pub fn verify(
    parameters: Parameters,
    public_key: &[u8],
    ctx1: &[u8],
    ctx2: &[u8],
    proof: &[u8],
    options: Options,
) -> Result<(), Error> {
    let (expected, found) = (parameters.public_key_len(), public_key.len());
    if found != expected {
        return Err(Error::PublicKeyLength { expected, found });
    }
    let (expected, found) = (parameters.proof_len(), proof.len());
    if found != expected {
        return Err(Error::ProofLength { expected, found });
    }

    let (lattice, len) = (parameters.lattice(), parameters.digest_len());
    let (lattice_key, point) = public_key.split_at(lattice.public_key_len());
    let (proof, signature) = proof.split_at(parameters.lattice_proof_len());
    let (salt, rest) = proof.split_at(len);
    let (h1, rest) = rest.split_at(len);
    let (h2, rest) = rest.split_at(len);
    let (opened, responses) = rest.split_at(parameters.opened_len());
    let responses = responses.chunks_exact(parameters.response_len()).map(|response| {
        let (siblings, rest) = response.split_at(parameters.depth() * parameters.seed_len());
        let (commitment, offset) = rest.split_at(len);
        (siblings, commitment, offset)
    });

    let (mut target, rho) =
        lattice.decode_public_key(lattice_key).ok_or(Error::MalformedPublicKey)?;
    if !responses.clone().all(|(_, _, offset)| is_canonical(parameters, offset))
        || !has_zero_padding(lattice.opened_bits(), opened, lattice.opened_count())
    {
        return Err(Error::MalformedProof);
    }
    // Line 1: every opened value is short. With the public key they make the target Y, which the
    // views of the two halves must add up to.
    for code in unpack(lattice.opened_bits(), opened, lattice.opened_count()) {
        if code > 2 * lattice.bound {
            return Err(Error::OpenedValueOutOfRange);
        }
        target.push(lattice.ring().sub(code, lattice.bound));
    }
    let oracle = Oracle::new(parameters, options.kernel, salt);
    if let Some(curve) = parameters.curve() {
        curve.verify(point, &curve::message(&oracle, ctx2, proof), signature)?;
    }

    // Lines 10 and 11 need no comparison, since the challenges are derived and never sent.
    let order = challenge::opening_order(&oracle, h1);
    let map = KeyMap::new(lattice, options.kernel, rho);
    let mut commitments = vec![0; parameters.repetitions() * len];
    let mut views = vec![0; commitments.len() * parameters.depth()];
    let results =
        commitments.chunks_exact_mut(len).zip(views.chunks_exact_mut(parameters.depth() * len));
    options.for_each(
        responses.zip(challenge::hidden_parties(&oracle, h2)).zip(results).enumerate(),
        || (Expander::new(&oracle), Viewer::new(&oracle, &map, &order), Sums::new(parameters)),
        |(expander, viewer, sums), (j, ((response, hidden), (digest, views)))| {
            let (siblings, commitment, offset) = response;
            // Line 7: the shares and commitments of all parties but the hidden one.
            sums.clear();
            let mut hash =
                expander.expand(j, Tree::Punctured { hidden, siblings, commitment }, sums);
            hash.absorb(offset);
            hash.finish().fill(digest);
            // Lines 3 to 5: the view of the half with the hidden party is Y less the other's.
            keep_visible_halves(parameters, hidden, offset, sums);
            viewer.digest(j, sums, Some(Complement { target: &target, hidden }), views);
        },
    );

    // Lines 9 and 6.
    if challenge::first_digest(&oracle, rho, ctx1, &commitments) != h1
        || challenge::second_digest(&oracle, h1, public_key, ctx2, opened, &views) != h2
    {
        return Err(Error::Mismatch);
    }
    Ok(())
}

/// Whether an offset has its one encoding: every entry below q, and zeros as padding.
fn is_canonical(parameters: Parameters, offset: &[u8]) -> bool {
    let lattice = parameters.lattice();
    has_zero_padding(lattice.bits, offset, lattice.committed)
        && match lattice.family {
            Family::MlKem => unpack(12, offset, lattice.committed).all(|entry| entry < ML_KEM_Q),
            Family::Frodo(_) => true,
        }
}

/// In each dimension, leaves the sum of the half without the hidden party. The share that stood in
/// for that party is in neither: it is absent from the one, and cancels in the other.
fn keep_visible_halves(parameters: Parameters, hidden: u32, offset: &[u8], sums: &mut Sums) {
    let (lattice, ring) = (parameters.lattice(), parameters.lattice().ring());
    let mut offsets = vec![Block::default(); lattice.committed.div_ceil(BLOCK)];
    let entries = unpack(lattice.bits, offset, lattice.committed);
    kernel::entries_mut(&mut offsets).iter_mut().zip(entries).for_each(|(to, entry)| *to = entry);
    for ((halves, total), offset) in sums.columns().zip(&offsets) {
        for (dimension, half) in halves.iter_mut().enumerate() {
            if hidden >> dimension & 1 == 1 {
                half.update(offset, |sum, offset| ring.add(sum, offset));
            } else {
                half.update(total, |sum, total| ring.sub(total, ring.reduce(sum)));
            }
        }
    }
}
