//! liboqs's digests of BIKE's known answers: the first through the table, and all 100 on every
//! kernel.

use anyhow::Result;
use kemtls_codes::{Kem, Kernel};
use kemtls_crypto::ALGORITHMS;
use shake::{ExtendableOutput, Shake256, Update, XofReader};

use super::{
    kat::{self, Make, Record, same_digest},
    load::{self, Fields},
    suite::Suite,
};

/// Each level's name and KEM, with its block length r and the weight of a block.
pub(super) const LEVELS: [(&str, Kem, Shape); 3] = [
    ("BIKE-L1", Kem::BIKE_L1, (12323, 71)),
    ("BIKE-L3", Kem::BIKE_L3, (24659, 103)),
    ("BIKE-L5", Kem::BIKE_L5, (40973, 137)),
];

type Shape = (u32, u32);

pub(super) fn check(suite: &mut Suite) -> Result<()> {
    for (name, kem, shape) in LEVELS {
        let row = ALGORITHMS.group(name)?.kem;
        suite.case(format!("{name}, the first record"), || {
            let text = text(1, shape, &|seed, m| Record::of_row(row, seed, m))?;
            same_digest("the record", text, &digest(name, "single")?)
        });
        for kernel in Kernel::available() {
            suite.case(format!("{name}, all records, {kernel:?}"), || {
                check_all(name, shape, &|seed, m| Record::of_code(kem.with_kernel(kernel), seed, m))
            });
        }
    }
    Ok(())
}

pub(super) fn check_all(name: &str, shape: Shape, make: Make) -> Result<()> {
    same_digest("the records", text(100, shape, make)?, &digest(name, "all")?)
}

fn digest(name: &str, which: &str) -> Result<Vec<u8>> {
    load::json("kem-kat-digests.json")?["liboqs"]["digests"][name].hex(which)
}

fn text(count: usize, (r, weight): Shape, make: Make) -> Result<String> {
    kat::text(count, |generator| {
        // liboqs draws 64 bytes to encapsulate, and uses half.
        let (seed, randomness) = (generator.draw(64), generator.draw(64));
        let record = make(&seed, &randomness[..32])?;
        Ok(Record { sk: liboqs_private_key(&seed, &record.pk, r, weight), ..record })
    })
}

/// The digests cover liboqs's private key, which the product has no use for: the positions of h0
/// and h1, their bits, the public key, and sigma.
fn liboqs_private_key(seed: &[u8], public_key: &[u8], r: u32, weight: u32) -> Vec<u8> {
    let mut stream = Shake256::default().chain(&seed[..32]).finalize_xof();
    let (mut lists, mut polynomials) = (Vec::new(), Vec::new());
    for _ in 0..2 {
        let (mut positions, mut bits) = (Vec::new(), vec![0; public_key.len()]);
        for i in (0..weight).rev() {
            let mut word = [0; 4];
            stream.read(&mut word);
            let drawn = i + ((u64::from(u32::from_le_bytes(word)) * u64::from(r - i)) >> 32) as u32;
            let position = if positions.contains(&drawn) { i } else { drawn };
            positions.push(position);
            bits[position as usize / 8] |= 1 << (position % 8);
        }
        lists.extend(positions.iter().rev().flat_map(|position| position.to_le_bytes()));
        polynomials.extend(bits);
    }
    [&lists, &polynomials, public_key, &seed[32..]].concat()
}
