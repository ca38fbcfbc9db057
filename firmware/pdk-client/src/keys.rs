//! The keys' own part of flash, which `cargo xtask firmware keys` writes. So one program serves
//! every device, and a new server key needs no new build.
//!
//! It holds `kemtls-keys`, the version in a byte, and the first four fields of [`Keys`], each
//! behind its length in two little-endian bytes. All but the first may be empty. Version 2 has the
//! same fields as version 1, and says that the server keeps the certificate.

pub struct Keys {
    pub server_key: &'static [u8],
    pub server_name: &'static str,
    pub certificate_message: &'static [u8],
    pub private_key: &'static [u8],
    pub is_kept: bool,
}

const DAMAGED: &str = "the keys in flash are damaged";

impl Keys {
    pub fn in_flash() -> Result<Self, &'static str> {
        // SAFETY: `memory.x` places it, in flash that this program never writes.
        unsafe extern "C" {
            safe static _keys: [u8; 32 * 1024];
        }
        let (mut rest, is_kept) = match _keys.strip_prefix(b"kemtls-keys") {
            Some([version @ (1 | 2), rest @ ..]) => (rest, *version == 2),
            Some(_) => return Err("the keys in flash are for a newer program"),
            None => return Err("there are no keys in flash: see `cargo xtask firmware keys`"),
        };
        let mut field = || {
            let (len, tail) = rest.split_first_chunk().ok_or(DAMAGED)?;
            rest = tail;
            rest.split_off(..usize::from(u16::from_le_bytes(*len))).ok_or(DAMAGED)
        };
        Ok(Self {
            server_key: field()?,
            server_name: str::from_utf8(field()?).or(Err(DAMAGED))?,
            certificate_message: field()?,
            private_key: field()?,
            is_kept,
        })
    }
}
