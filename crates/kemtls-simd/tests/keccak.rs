//! Every kernel against RustCrypto's SHA-3.

use std::array::from_fn;

use kemtls_simd::{Function, Kernel, LANES, Sponge, Sponges, States};
use sha3::{Digest, Sha3_256, Sha3_384, Sha3_512};
use shake::{ExtendableOutput, Shake128, Shake256};

fn message(seed: usize, len: usize) -> Vec<u8> {
    (0..len).map(|i| ((i + 1) * (2 * seed + 37) + i / 256) as u8).collect()
}

fn shake<S: ExtendableOutput + Default>(message: &[u8], len: usize) -> Vec<u8> {
    let mut output = vec![0; len];
    S::digest_xof(message, &mut output);
    output
}

fn expected(message: &[u8], len: usize) -> [(Function, Vec<u8>); 5] {
    [
        (Function::SHAKE128, shake::<Shake128>(message, len)),
        (Function::SHAKE256, shake::<Shake256>(message, len)),
        (Function::SHA3_256, Sha3_256::digest(message).to_vec()),
        (Function::SHA3_384, Sha3_384::digest(message).to_vec()),
        (Function::SHA3_512, Sha3_512::digest(message).to_vec()),
    ]
}

const LENGTHS: [usize; 14] = [0, 1, 7, 8, 71, 72, 103, 135, 136, 137, 167, 168, 169, 504];

#[test]
fn every_kernel_hashes_one_message_however_it_is_cut() {
    for (len, piece) in LENGTHS.into_iter().zip([1, 3, 8, 13, 200].into_iter().cycle()) {
        let message = message(0, len);
        for (function, expected) in expected(&message, 400) {
            for kernel in Kernel::available() {
                let mut sponge = Sponge::new(kernel, function);
                message.chunks(piece).for_each(|part| sponge.absorb(part));
                let (mut stream, mut output) = (sponge.finish(), vec![0; expected.len()]);
                output.chunks_mut(piece).for_each(|part| stream.fill(part));
                assert_eq!(output, expected, "{kernel:?} {function:?} {len}");
            }
        }
    }
}

#[test]
fn every_kernel_hashes_eight_messages_in_lock_step() {
    for len in LENGTHS {
        let messages: [_; LANES] = from_fn(|lane| message(lane, len));
        let expected = messages.each_ref().map(|message| expected(message, 168 + len));
        for (i, kernel) in (0..5).flat_map(|i| Kernel::available().map(move |kernel| (i, kernel))) {
            let (function, first) = &expected[0][i];
            let mut sponges = Sponges::new(kernel, *function);
            sponges.absorb(messages.each_ref().map(|message| &message[..len / 3]));
            sponges.absorb(messages.each_ref().map(|message| &message[len / 3..]));
            let mut streams = sponges.finish();
            let mut outputs: [_; LANES] = from_fn(|_| vec![0; first.len()]);
            let cut = function.rate().min(first.len());
            streams.fill_blocks(outputs.each_mut().map(|output| &mut output[..cut]));
            streams.fill_blocks(outputs.each_mut().map(|output| &mut output[cut..]));
            for (output, expected) in outputs.iter().zip(&expected) {
                assert_eq!(*output, expected[i].1, "{kernel:?} {function:?} {len}");
            }
        }
    }
}

#[test]
fn every_kernel_permutes_any_number_of_states_as_it_does_one() {
    let word =
        |word: usize, lane: usize| 0x9e37_79b9_7f4a_7c15u64.wrapping_pow((8 * word + lane) as u32);
    let expected: [[u64; 25]; LANES] = from_fn(|lane| {
        let mut state = from_fn(|i| word(i, lane));
        Kernel::PORTABLE.permute(&mut state);
        state
    });
    for kernel in Kernel::available() {
        for count in 0..=LANES {
            let mut states = States(from_fn(|i| from_fn(|lane| word(i, lane))));
            kernel.permute_lanes(&mut states, count);
            for (lane, expected) in expected.iter().enumerate().take(count) {
                assert_eq!(states.0.map(|words| words[lane]), *expected, "{kernel:?} {count}");
            }
        }
        let mut two = from_fn(|i| from_fn(|lane| word(i, lane)));
        kernel.permute2(&mut two);
        assert_eq!(two, from_fn(|i| from_fn(|lane| expected[lane][i])));
    }
}

#[test]
fn a_lane_is_written_and_read_without_touching_the_others() {
    let (mut states, mut read) = (States::new(), [0; 20]);
    states.xor_bytes(6, 5, &message(1, 20));
    assert!(states.0.iter().all(|words| words[..6] == [0; 6] && words[7] == 0));
    states.read_bytes(6, 5, &mut read);
    assert_eq!(read[..], message(1, 20));
    states.xor_bytes(6, 5, &read);
    assert_eq!(states.0, [[0; LANES]; 25]);
}

#[test]
fn kernels_are_found_by_name_and_the_portable_one_comes_last() {
    assert_eq!(Kernel::available().next(), Some(Kernel::fastest()));
    assert_eq!(Kernel::available().last(), Some(Kernel::PORTABLE));
    assert!(Kernel::available().all(|kernel| Kernel::named(kernel.name()) == Some(kernel)));
    assert_eq!(Kernel::named("sse9"), None);
}
