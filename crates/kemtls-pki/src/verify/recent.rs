//! A short list that threads share, in which the oldest entry gives way.

use std::{
    collections::VecDeque,
    sync::{Arc, RwLock},
};

use kemtls_util::sync;

pub(super) struct Recent<T, const MAX: usize>(RwLock<VecDeque<Arc<T>>>);

impl<T, const MAX: usize> Default for Recent<T, MAX> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<T, const MAX: usize> Recent<T, MAX> {
    pub(super) fn find(&self, is_wanted: impl Fn(&T) -> bool) -> Option<Arc<T>> {
        sync::read(&self.0).iter().find(|entry| is_wanted(entry)).cloned()
    }

    /// Adds `entry`, unless another thread has added one like it meanwhile.
    pub(super) fn add(&self, entry: T, is_like: impl Fn(&T) -> bool) {
        let mut entries = sync::write(&self.0);
        if !entries.iter().any(|entry| is_like(entry)) {
            entries.truncate(MAX - 1);
            entries.push_front(Arc::new(entry));
        }
    }
}
