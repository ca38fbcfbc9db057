//! Access to the bytes of any contiguous Python buffer, without a copy.

#![allow(unsafe_code)]

use std::{ptr, slice};

use pyo3::{
    buffer::PyUntypedBuffer,
    exceptions::{PyBufferError, PyTypeError},
    prelude::*,
};

/// While this lives, the object can be neither freed nor resized.
pub(crate) struct Buffer(PyUntypedBuffer);

impl Buffer {
    pub(crate) fn readable(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        let buffer = PyUntypedBuffer::get(object)?;
        if !buffer.is_c_contiguous() {
            return Err(PyBufferError::new_err("the buffer is not contiguous"));
        }
        Ok(Self(buffer))
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len_bytes()
    }

    pub(crate) fn as_slice(&self) -> &[u8] {
        if self.len() == 0 {
            return &[];
        }
        // SAFETY: The export is contiguous and holds this many bytes until it is dropped. As with
        // `socket.send`, a program must not change a buffer while a call is using it.
        unsafe { slice::from_raw_parts(self.0.buf_ptr().cast(), self.len()) }
    }
}

pub(crate) struct WritableBuffer(Buffer);

impl WritableBuffer {
    pub(crate) fn new(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        let buffer = Buffer::readable(object)?;
        if buffer.0.readonly() {
            return Err(PyTypeError::new_err("the buffer is read-only"));
        }
        Ok(Self(buffer))
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// Copies to its front what fits, and returns how much that was.
    pub(crate) fn fill(&self, bytes: &[u8]) -> usize {
        let len = bytes.len().min(self.len());
        if len > 0 {
            // SAFETY: The export is writable, contiguous and at least `len` bytes long.
            unsafe { ptr::copy(bytes.as_ptr(), self.0.0.buf_ptr().cast(), len) };
        }
        len
    }
}
