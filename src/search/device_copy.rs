//! What a filter keeps in the memory of a device, in a form that needs no back end.

use std::sync::Arc;

use crate::util::sync::OnceLock;

/// Some bytes of a block of device memory, which lives for as long as this does.
pub(crate) struct DeviceCopy {
    pub address: u64,
    /// Tells one device from another.
    pub device: usize,
    pub _block: Arc<dyn Send + Sync>,
}

/// One for each device that has needed it.
pub(crate) struct DeviceCopies(OnceLock<Box<(DeviceCopy, Self)>>);

impl Default for DeviceCopies {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

impl DeviceCopies {
    /// It holds for as long as these live.
    pub fn address_on(&self, device: usize) -> Option<u64> {
        let (copy, others) = &**self.0.get()?;
        if copy.device == device { Some(copy.address) } else { others.address_on(device) }
    }

    /// Of threads that race here, one's copy is kept.
    pub fn keep(&self, copy: DeviceCopy) {
        let device = copy.device;
        let mut ours = Some(Box::new((copy, Self::default())));
        let (first, others) = &**self.0.get_or_init(|| ours.take().expect("it is taken once"));
        if let Some(ours) = ours.filter(|_| first.device != device) {
            others.keep(ours.0);
        }
    }
}
