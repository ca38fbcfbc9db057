//! liboqs's digest of Classic McEliece's first known answer.
//!
//! Keys and decapsulation go through the hybrid rows. The library's encapsulation takes its
//! randomness from the operating system alone, so the record's ciphertext is made here.

use anyhow::Result;
use kemtls_crypto::{ALGORITHMS, SystemRandom};
use shake::{ExtendableOutput, Shake256, Update, XofReader};

use super::{
    kat::{self, Generator, Record, same_digest},
    load::{self, Fields},
    suite::{Replay, Suite, same},
};

pub(super) fn check(suite: &mut Suite) -> Result<()> {
    let digests = load::json("kem-kat-digests.json")?;
    for (curve, scalar_len, m, n, t) in
        [("P256", 32, 12, 3488, 64), ("P384", 48, 13, 4608, 96), ("P521", 66, 13, 6688, 128)]
    {
        let name = format!("Classic-McEliece-{n}{t}");
        let expected = digests["liboqs"]["digests"][&name].hex("single")?;
        let (row, curve) = (ALGORITHMS.kem(&format!("{curve}-{name}"))?, ALGORITHMS.group(curve)?);
        suite.case(&name, || {
            let text = kat::text(1, |generator| {
                let randomness = [generator.draw(32), vec![1; scalar_len]].concat();
                let stored = row.kem.generate(&mut Replay(&randomness))?;
                let key = row.kem.load_private(&stored)?;
                let (pk, point) = key.public_key().split_at(m * t * (n - m * t) / 8);

                let e = fixed_weight(generator, m, n, t);
                let (ct, mut ss) = (encode(&e, pk, m * t), vec![0; 32]);
                Shake256::default().chain([1]).chain(&e).chain(&ct).finalize_xof().read(&mut ss);

                let mut ct_ec = vec![0; point.len()];
                let ss_ec = curve.kem.encapsulate(point, &mut SystemRandom, &mut ct_ec)?;
                let ciphertext = [&ct[..], &ct_ec].concat();
                let salt = [&b"kemtls hybrid "[..], &row.scheme.to_be_bytes()].concat();
                let binding = ALGORITHMS.sha256.hash(&[key.public_key()]);
                let combined =
                    ALGORITHMS.sha256.hmac_key(&salt).sign(&[&ss, &ss_ec, &ciphertext, &binding]);
                same("the receiver's secret", &key.decapsulate(&ciphertext)?, &combined)?;
                Ok(Record { pk: pk.into(), sk: stored[..stored.len() - scalar_len].into(), ct, ss })
            })?;
            same_digest("the record", text, &expected)
        });
    }
    Ok(())
}

fn fixed_weight(generator: &mut Generator, m: usize, n: usize, t: usize) -> Vec<u8> {
    loop {
        let (bytes, mut e) = (generator.draw(4 * t), vec![0u8; n / 8]);
        let numbers = bytes.as_chunks().0.iter().map(|pair| u16::from_le_bytes(*pair));
        let positions = numbers.map(|number| usize::from(number) % (1 << m));
        positions.filter(|&at| at < n).take(t).for_each(|at| e[at / 8] |= 1 << (at % 8));
        if e.iter().map(|byte| byte.count_ones() as usize).sum::<usize>() == t {
            return e;
        }
    }
}

/// The product of the matrix (I | T) and `e`.
fn encode(e: &[u8], public_key: &[u8], rows: usize) -> Vec<u8> {
    let (head, tail) = e.split_at(rows / 8);
    let mut syndrome = head.to_vec();
    for (at, row) in public_key.chunks(tail.len()).enumerate() {
        let sum = row.iter().zip(tail).fold(0, |sum, (a, b)| sum ^ (a & b));
        syndrome[at / 8] ^= (sum.count_ones() as u8 & 1) << (at % 8);
    }
    syndrome
}
