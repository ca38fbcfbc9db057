//! Takes a kernel, and then a KEM, a seed and randomness for each exchange. Prints each one's
//! public key, ciphertext, and the sender's and the receiver's secrets. All bytes are in hex.

use constant_time::{Result, kem, kernel};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (name, exchanges) = arguments.split_first().ok_or("name a kernel")?;
    for [kem_name, seed, randomness] in exchanges.as_chunks().0 {
        let kem = kem(kem_name)?.with_kernel(kernel(name)?);
        let key = kem.private_key(&from_hex(seed)?)?;
        let mut ciphertext = vec![0; kem.ciphertext_len()];
        let public_key = kem.public_key(key.public_key())?;
        let sent = public_key.encapsulate(&from_hex(randomness)?, &mut ciphertext)?;
        let received = key.decapsulate(&ciphertext)?;
        let fields = [key.public_key(), &ciphertext, sent.as_bytes(), received.as_bytes()];
        println!("exchange {}", fields.map(to_hex).join(" "));
    }
    Ok(())
}

fn from_hex(text: &str) -> Result<Vec<u8>> {
    text.as_bytes()
        .chunks(2)
        .map(|pair| Ok(u8::from_str_radix(str::from_utf8(pair)?, 16)?))
        .collect()
}

fn to_hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}
