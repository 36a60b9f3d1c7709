//! What threads share to save work, and can do without.

use super::fork::generation;
use super::sync::RwLock;

/// In a forked child it may be locked for ever, so there nobody waits for it.
pub(crate) struct Cache<T> {
    value: RwLock<T>,
    generation: u64,
}

impl<T> Cache<T> {
    pub fn new(value: T) -> Self {
        Self { value: RwLock::new(value), generation: generation() }
    }

    pub fn read<R>(&self, read: impl FnOnce(&T) -> Option<R>) -> Option<R> {
        let value =
            if self.generation == generation() { self.value.read().ok() } else { self.value.try_read().ok() };
        read(&*value?)
    }

    /// What `write` gives is dropped after the lock.
    pub fn write<R>(&self, write: impl FnOnce(&mut T) -> R) {
        let value = if self.generation == generation() {
            self.value.write().ok()
        } else {
            self.value.try_write().ok()
        };
        drop(value.map(|mut value| write(&mut value)));
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_child_does_without_a_cache_that_its_parent_left_locked() {
        let inherited = Cache { generation: generation() + 1, ..Cache::new(1) };
        inherited.write(|value| *value = 2);
        let held = inherited.value.write();
        inherited.write(|value| *value = 3);
        assert_eq!(inherited.read(|&value| Some(value)), None);
        drop(held);
        assert_eq!(inherited.read(|&value| Some(value)), Some(2));
    }
}
