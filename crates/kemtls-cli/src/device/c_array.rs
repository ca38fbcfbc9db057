//! A device's keys as C source.

use kemtls_traits::SecretBytes;
use kemtls_util::text::{from_hex, hex};

/// Takes a C identifier, so that nothing else can reach the source.
pub(super) fn symbol(name: &str) -> Result<String, &'static str> {
    let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_word && name.starts_with(|c: char| !c.is_ascii_digit()) {
        Ok(name.into())
    } else {
        Err("a C name has letters, digits and underscores, and begins with no digit")
    }
}

/// A file that can be compiled alone, or included once.
pub(super) fn source(symbol: &str, bytes: &[u8], memory: usize) -> SecretBytes {
    let (len, upper) = (bytes.len(), symbol.to_ascii_uppercase());
    let head = format!(
        "/* A device's keys, from `kemtls device keys`. */\n\
         #include <stddef.h>\n\n\
         /* The bytes that a connection needs, on 32 bits with records of 512 bytes. */\n\
         #define {upper}_MEMORY {memory}\n\n\
         extern const size_t {symbol}_len;\n\
         extern const unsigned char {symbol}[{len}];\n\n\
         const size_t {symbol}_len = {len};\n\
         const unsigned char {symbol}[{len}] = {{"
    );
    let digits = SecretBytes::from(hex(bytes).into_bytes());
    let mut parts = vec![head.as_bytes()];
    for (at, pair) in digits.chunks(2).enumerate() {
        parts.extend([if at % 16 == 0 { &b"\n    0x"[..] } else { b" 0x" }, pair, b","]);
    }
    parts.push(b"\n};\n");
    SecretBytes::concat(&parts)
}

/// The bytes of the array in such a file, or in its beginning.
pub(super) fn bytes_in(source: &[u8]) -> Vec<u8> {
    let source = String::from_utf8_lossy(source);
    source.split(" 0x").skip(1).map_while(|rest| from_hex(rest.get(..2)?)).flatten().collect()
}
