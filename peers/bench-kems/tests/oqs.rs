//! BIKE against liboqs, at each level and on each kernel that this CPU can run.

use kemtls_codes::{Kem, Kernel};
use oqs::kem::Algorithm;

const EXCHANGES: u8 = 8;

fn pairs() -> Vec<(Kem, oqs::kem::Kem, String)> {
    oqs::init();
    let levels = [
        (Kem::BIKE_L1, Algorithm::BikeL1),
        (Kem::BIKE_L3, Algorithm::BikeL3),
        (Kem::BIKE_L5, Algorithm::BikeL5),
    ];
    let on = |kernel| {
        levels.map(|(kem, peer)| {
            let peer = oqs::kem::Kem::new(peer).unwrap();
            (kem.with_kernel(kernel), peer, format!("{kem:?}, {kernel:?}"))
        })
    };
    Kernel::available().flat_map(on).collect()
}

#[test]
fn liboqs_recovers_what_we_encapsulate() {
    for (ours, peer, case) in pairs() {
        for number in 0..EXCHANGES {
            let (public_key, key) = peer.keypair().unwrap();
            let mut ciphertext = vec![0; ours.ciphertext_len()];
            let public_key = ours.public_key(public_key.as_ref()).unwrap();
            let sent = public_key.encapsulate(&[number; 32], &mut ciphertext).unwrap();
            let received = peer.decapsulate(&key, peer.ciphertext_from_bytes(&ciphertext).unwrap());
            assert_eq!(received.unwrap().as_ref(), sent.as_bytes(), "{case}");
        }
    }
}

#[test]
fn we_recover_what_liboqs_encapsulates() {
    for (ours, peer, case) in pairs() {
        for number in 0..EXCHANGES {
            let key = ours.private_key(&[number; 64]).unwrap();
            let public_key = peer.public_key_from_bytes(key.public_key()).unwrap();
            let (ciphertext, sent) = peer.encapsulate(public_key).unwrap();
            let received = key.decapsulate(ciphertext.as_ref()).unwrap();
            assert_eq!(received.as_bytes(), sent.as_ref(), "{case}");
        }
    }
}
