//! `kemtls_micro_client`: how it is made, how a call reaches its parts, and what it remembers.

use core::{
    ffi::{CStr, c_char, c_int, c_void},
    mem::MaybeUninit,
};

use kemtls_micro::pdk::{self, Allocator, Connection, Memory};

use crate::{
    arguments::{bytes, check, input, output},
    board::{Board, Cipher, Random, Sha256},
    header,
    runtime::Lock,
    status::{Status, status},
};

const MAX_PROTOCOLS: usize = header::number("#define KEMTLS_MICRO_MAX_PROTOCOLS ");
type Remembered = [u8; header::number("#define KEMTLS_MICRO_REMEMBERED_LEN ")];

#[cfg(feature = "board-sha256")]
type Hash = &'static dyn pdk::Sha256;
#[cfg(not(feature = "board-sha256"))]
type Hash = pdk::Software;
#[cfg(feature = "board-cipher")]
type Aead = &'static dyn pdk::Cipher;
#[cfg(not(feature = "board-cipher"))]
type Aead = pdk::Software;
type Config = pdk::Config<'static, Hash, Aead>;

/// `kemtls_micro_options`.
#[repr(C)]
struct Options {
    keys: *const u8,
    keys_len: usize,
    server_keys: *const u8,
    server_keys_len: usize,
    memory_size: usize,
    alpn: [*const c_char; MAX_PROTOCOLS],
    record_size: usize,
    random: Option<Random>,
    sha256: *const Sha256,
    cipher: *const Cipher,
    context: *mut c_void,
}

/// Later fields borrow earlier ones, so there is never a reference to the whole. Their `'static`
/// means until the client is initialized anew.
pub(crate) struct Client {
    /// [`mark_of`] its address, once it is initialized.
    mark: usize,
    allocator: Allocator,
    fixed: Fixed,
    config: Config,
    memory: MaybeUninit<Memory>,
    connection: Option<Connection<'static>>,
}

pub(crate) struct Fixed {
    pub(crate) board: Board,
    /// Each that is not empty is followed by a NUL.
    pub(crate) protocols: [&'static [u8]; MAX_PROTOCOLS],
}

const _: () = {
    let words = header::number("#define KEMTLS_MICRO_CLIENT_WORDS ");
    assert!(size_of::<Client>() <= words * size_of::<usize>());
    assert!(align_of::<Client>() <= align_of::<usize>());
};

fn mark_of(client: *mut Client) -> usize {
    client.addr() ^ 0x6B65_6D75
}

/// A call's hold on a client that is initialized.
pub(crate) struct Call {
    client: *mut Client,
    _lock: Lock,
}

impl Call {
    /// # Safety
    ///
    /// `client` is null, misaligned, or points to a `kemtls_micro_client`.
    #[inline(never)]
    pub(crate) unsafe fn begin(client: *mut Client) -> Result<Self, Status> {
        check(client)?;
        // SAFETY: the caller promises it, and nothing allocates unless the mark is right.
        let (lock, mark) = unsafe { (Lock::take(&raw mut (*client).allocator)?, (*client).mark) };
        if mark != mark_of(client) {
            return Err(Status::NotInitialized);
        }
        Ok(Self { client, _lock: lock })
    }

    pub(crate) fn fixed(&self) -> &'static Fixed {
        // SAFETY: it is initialized, and never changed.
        unsafe { &(*self.client).fixed }
    }

    pub(crate) fn config(&self) -> &'static Config {
        // SAFETY: as above.
        unsafe { &(*self.client).config }
    }

    pub(crate) fn slot(&mut self) -> &mut Option<Connection<'static>> {
        // SAFETY: it is initialized, and we hold the lock.
        unsafe { &mut (*self.client).connection }
    }

    pub(crate) fn connection(&mut self) -> Result<&mut Connection<'static>, Status> {
        self.slot().as_mut().ok_or(Status::NotConnected)
    }

    /// Drops any connection, and gives the memory for the next.
    ///
    /// # Safety
    ///
    /// The result may go only to the connection in [`slot`](Self::slot).
    pub(crate) unsafe fn replace_memory(
        &mut self,
        bytes: &'static mut [u8],
    ) -> &'static mut Memory {
        *self.slot() = None;
        // SAFETY: the connection that borrowed the old one is gone.
        unsafe { (*self.client).memory.write(Memory::new(&(*self.client).allocator, bytes)) }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_micro_init(client: *mut Client, options: *const Options) -> c_int {
    // SAFETY: the header's contract. Each field is written before it is borrowed, and the mark last.
    status(|| unsafe {
        check(client)?;
        let _lock = Lock::take(&raw mut (*client).allocator)?;
        (*client).mark = 0;
        (&raw mut (*client).allocator).write(Allocator::new());
        (&raw mut (*client).connection).write(None);

        let options = input(options)?;
        let random = options.random.ok_or(Status::InvalidArgument)?;
        let board = Board::new(
            options.context,
            random,
            optional(options.sha256)?,
            optional(options.cipher)?,
        )?;
        let (mut protocols, mut count) = ([&[][..]; MAX_PROTOCOLS], 0);
        for (protocol, name) in protocols.iter_mut().zip(options.alpn) {
            if name.is_null() {
                break;
            }
            (*protocol, count) = (CStr::from_ptr(name).to_bytes(), count + 1);
        }
        (&raw mut (*client).fixed).write(Fixed { board, protocols });
        (&raw mut (*client).config).write(configure(options, &(*client).fixed, count)?);
        (*client).mark = mark_of(client);
        Ok(())
    })
}

/// # Safety
///
/// As for [`input`].
unsafe fn optional<'a, T>(pointer: *const T) -> Result<Option<&'a T>, Status> {
    // SAFETY: the caller promises it.
    (!pointer.is_null()).then(|| unsafe { input(pointer) }).transpose()
}

/// # Safety
///
/// The keys of `options` are as the header demands.
unsafe fn configure(
    options: &Options,
    fixed: &'static Fixed,
    protocols: usize,
) -> Result<Config, Status> {
    // SAFETY: the caller promises it.
    let (keys, server_keys) = unsafe {
        (
            bytes(options.keys, options.keys_len)?,
            bytes(options.server_keys, options.server_keys_len)?,
        )
    };
    let mut config = pdk::Config::from_keys(keys)?;
    if options.record_size != 0 {
        config = config.record_size(options.record_size).or(Err(Status::InvalidArgument))?;
    }
    let protocols = fixed.protocols.get(..protocols).unwrap_or_default();
    config = config.alpn(protocols).or(Err(Status::InvalidArgument))?;
    // A page with a length of 0 must not bring the old server keys back.
    if !options.server_keys.is_null() {
        config = config.server_keys_from(server_keys, options.memory_size)?;
    }
    #[cfg(feature = "board-sha256")]
    let config = config.hash(&fixed.board);
    #[cfg(feature = "board-cipher")]
    let config = config.cipher(&fixed.board);
    Ok(config)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_micro_memory_size(client: *mut Client, size: *mut usize) -> c_int {
    // SAFETY: the header's contract.
    status(|| unsafe {
        let size = output(size, 0)?;
        *size = Call::begin(client)?.config().memory_size();
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_micro_remembered(client: *mut Client, bytes: *mut Remembered) -> c_int {
    // SAFETY: the header's contract.
    status(|| unsafe {
        let bytes = output(bytes, Remembered::default())?;
        *bytes = Call::begin(client)?.config().remembered();
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_micro_restore(client: *mut Client, bytes: *const Remembered) -> c_int {
    // SAFETY: the header's contract.
    status(|| unsafe {
        Call::begin(client)?.config().restore(*input(bytes)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_micro_uses_spare(client: *mut Client, uses_spare: *mut bool) -> c_int {
    // SAFETY: the header's contract.
    status(|| unsafe {
        let uses_spare = output(uses_spare, false)?;
        *uses_spare = Call::begin(client)?.config().uses_spare();
        Ok(())
    })
}
