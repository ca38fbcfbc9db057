//! PKCS#12's own key derivation (RFC 7292, appendix B) and password schemes (appendix C), which
//! Windows, macOS and older OpenSSL and Java write. They are only read here.

use aws_lc_rs::digest;
use cbc::cipher::{
    BlockCipherDecrypt, BlockModeDecrypt, InnerIvInit, KeyInit, block_padding::Pkcs7,
};
use kemtls_der::{self as asn1, OCTET_STRING, Reader, SEQUENCE};
use kemtls_traits::SecretBytes;
use kemtls_x509::{Loading, algorithm::Identifier};

use super::{DAMAGED, as_sequence, check_rounds, unsupported};
use crate::{Error, ErrorKind, LoadOptions};

/// What a derived value is for.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Key = 1,
    Iv = 2,
    Mac = 3,
}

/// The hash, salt and cost of a derivation.
pub(super) struct Derivation<'a> {
    pub(super) hash: &'static digest::Algorithm,
    pub(super) salt: &'a [u8],
    pub(super) rounds: u32,
}

impl Derivation<'_> {
    /// Appendix B.2. `password` is one of the [`encodings`].
    pub(super) fn derive(&self, password: &[u8], purpose: Purpose, len: usize) -> SecretBytes {
        let block_len = self.hash.block_len();
        let in_blocks = |bytes: &[u8]| {
            let mut blocks = SecretBytes::zeroed(bytes.len().next_multiple_of(block_len));
            blocks.iter_mut().zip(bytes.iter().cycle()).for_each(|(to, from)| *to = *from);
            blocks
        };
        let prefix = vec![purpose as u8; block_len];
        let mut input =
            SecretBytes::concat(&[&prefix, &in_blocks(self.salt), &in_blocks(password)]);
        let mut output = SecretBytes::zeroed(len);
        for part in output.chunks_mut(self.hash.output_len()) {
            let first = digest::digest(self.hash, &input);
            let hash =
                (1..self.rounds).fold(first, |hash, _| digest::digest(self.hash, hash.as_ref()));
            part.iter_mut().zip(hash.as_ref()).for_each(|(to, from)| *to = *from);
            // Each block after the prefix grows by the repeated hash and one, as a big-endian number.
            let addend = in_blocks(hash.as_ref());
            for block in input.chunks_mut(block_len).skip(1) {
                let mut carry = 1;
                for (byte, &more) in block.iter_mut().zip(addend.iter()).rev() {
                    carry += u16::from(*byte) + u16::from(more);
                    (*byte, carry) = (carry as u8, carry >> 8);
                }
            }
        }
        output
    }
}

/// A passphrase in UTF-16 with a final zero (appendix B.1). An empty one may also be no bytes at all.
pub(super) fn encodings(passphrase: &[u8]) -> Vec<SecretBytes> {
    let mut units = SecretBytes::zeroed(2 * passphrase.len() + 2);
    let mut len = 2;
    let push = |(to, unit): (&mut [u8; 2], u16)| (*to, len) = (unit.to_be_bytes(), len + 2);
    let room = units.as_chunks_mut().0.iter_mut();
    match str::from_utf8(passphrase) {
        Ok(text) => room.zip(text.encode_utf16()).for_each(push),
        Err(_) => room.zip(passphrase.iter().map(|&latin_1| latin_1.into())).for_each(push),
    }
    let lengths = [len].into_iter().chain(passphrase.is_empty().then_some(0));
    lengths.filter_map(|len| units.get(..len).map(SecretBytes::from)).collect()
}

pub(super) fn decrypt(
    scheme: &Identifier<'_>,
    ciphertext: &[u8],
    options: LoadOptions<'_>,
) -> Result<SecretBytes, Error> {
    const TRIPLE_DES: usize = 24;
    let key_len = match scheme.oid.strip_prefix("1.2.840.113549.1.12.1.") {
        Some("3") => TRIPLE_DES,
        // RC2 with 128 bits, and with 40.
        Some("5") => 16,
        Some("6") => 5,
        _ => return Err(unsupported(scheme.name())),
    };
    let mut parameters = Reader::new(asn1::only(SEQUENCE, scheme.parameters).ok_or(DAMAGED)?);
    let salt = parameters.content(OCTET_STRING).ok_or(DAMAGED)?;
    let rounds = check_rounds(parameters.number().ok_or(DAMAGED)?)?;
    let derivation = Derivation { hash: &digest::SHA1_FOR_LEGACY_USE_ONLY, salt, rounds };
    let attempt = |password: &SecretBytes| {
        let key = derivation.derive(password, Purpose::Key, key_len);
        let iv = derivation.derive(password, Purpose::Iv, 8);
        match key_len {
            TRIPLE_DES => in_cbc_mode(des::TdesEde3::new_from_slice(&key).ok()?, &iv, ciphertext),
            _ => in_cbc_mode(rc2::Rc2::new_with_eff_key_len(&key, 8 * key_len), &iv, ciphertext),
        }
    };
    Ok(encodings(&options.get_passphrase()?)
        .iter()
        .find_map(attempt)
        .ok_or(ErrorKind::WrongPassphrase)?)
}

fn in_cbc_mode(
    cipher: impl BlockCipherDecrypt,
    iv: &[u8],
    ciphertext: &[u8],
) -> Option<SecretBytes> {
    let mut text = SecretBytes::from(ciphertext);
    let decryptor = cbc::Decryptor::inner_iv_slice_init(cipher, iv).ok()?;
    as_sequence(decryptor.decrypt_padded::<Pkcs7>(&mut text).ok()?)
}
