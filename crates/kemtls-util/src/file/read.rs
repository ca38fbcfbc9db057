//! Reading a whole file, within a limit, into memory that is wiped.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use zeroize::Zeroizing;

use super::Error;

/// Reads a file, a pipe or a device that has at most `limit` bytes.
pub fn read(path: &Path, limit: u64) -> Result<Zeroizing<Vec<u8>>, Error> {
    let too_large = |size| Error::TooLarge { path: path.into(), size, limit };
    let failed = |cause| Error::io("read", path, cause);
    let file = File::open(path).map_err(failed)?;
    let metadata = file.metadata().map_err(failed)?;
    if metadata.is_file() && metadata.len() > limit {
        return Err(too_large(Some(metadata.len())));
    }
    // A pipe or a device has no size to check beforehand.
    let mut file = file.take(limit.saturating_add(1));
    let mut bytes =
        with_room(if metadata.is_file() { metadata.len() } else { 0 }).map_err(failed)?;
    let mut chunk = Zeroizing::new([0; 8192]);
    loop {
        let new = match file.read(&mut *chunk) {
            Ok(0) => break,
            Ok(len) => chunk.get(..len).unwrap_or_default(),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Err(error) => return Err(failed(error)),
        };
        // A Vec that grows by itself would free the old copy unwiped.
        if bytes.capacity() - bytes.len() < new.len() {
            let room = 2 * bytes.len() as u64 + new.len() as u64;
            let mut larger = with_room(room.min(limit.saturating_add(1))).map_err(failed)?;
            larger.extend_from_slice(&bytes);
            bytes = larger;
        }
        bytes.extend_from_slice(new);
    }
    if bytes.len() as u64 > limit {
        return Err(too_large(None));
    }
    Ok(bytes)
}

/// Allocation can fail, since a user may raise a limit past what the machine has.
fn with_room(len: u64) -> io::Result<Zeroizing<Vec<u8>>> {
    let mut bytes = Vec::new();
    let reserved = bytes.try_reserve_exact(len.try_into().unwrap_or(usize::MAX));
    reserved.map(|()| Zeroizing::new(bytes)).map_err(|_| io::ErrorKind::OutOfMemory.into())
}
