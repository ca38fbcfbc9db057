use kemtls_traits::CryptoError;
use zeroize::Zeroize;

const GONE: CryptoError = CryptoError::Failed("the key was already used");

/// A value on the heap whose memory is zeroed before it is freed, for library types that do not
/// wipe themselves or that are consumed by value.
///
/// It is a `Vec` of one element, because a `Vec` lets safe code overwrite the place where a value
/// used to be.
pub(crate) struct Wiped<T>(Vec<T>);

impl<T> Wiped<T> {
    #[inline]
    pub(crate) fn new(value: T) -> Self {
        Self(vec![value])
    }

    #[inline]
    pub(crate) fn get(&self) -> Result<&T, CryptoError> {
        self.0.first().ok_or(GONE)
    }

    #[inline]
    pub(crate) fn get_mut(&mut self) -> Result<&mut T, CryptoError> {
        self.0.first_mut().ok_or(GONE)
    }

    /// Moves the value out. The bytes that stay behind are wiped on drop.
    #[inline]
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    pub(crate) fn take(&mut self) -> Result<T, CryptoError> {
        self.0.pop().ok_or(GONE)
    }
}

impl<T> Drop for Wiped<T> {
    fn drop(&mut self) {
        self.0.clear();
        self.0.spare_capacity_mut().zeroize();
    }
}
