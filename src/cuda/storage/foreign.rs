//! The caller's memory: how it is described, and how it is checked before a kernel may touch it.

use std::ffi::c_void;

use cudarc::driver::sys::CUmemorytype::{CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST};
use cudarc::driver::sys::CUpointer_attribute as Attribute;

use crate::cuda::runtime::{Context, call};
use crate::types::{ElementType, Error, Result, RowType};

/// Rows, one after another in memory that the GPU can read.
#[derive(Clone, Copy, Debug)]
pub struct DeviceVectors {
    pub(crate) address: u64,
    pub(crate) len: usize,
    pub(crate) dim: usize,
    pub(crate) element: ElementType,
}

impl DeviceVectors {
    /// Describes `len` rows of `dim` values each, starting at `address`.
    pub fn new(address: u64, len: usize, dim: usize, element: ElementType) -> Self {
        Self { address, len, dim, element }
    }

    /// As bits, if they `are_packed`.
    pub(crate) fn as_bits_if(self, are_packed: bool) -> Result<Self> {
        let given = RowType { dim: self.dim, element: self.element };
        if !are_packed && given.is_of_bits() {
            return Err(Error::invalid("bits are given as u8, under hamming"));
        }
        let RowType { dim, element } = if are_packed { given.unpacked()? } else { given };
        Ok(Self { dim, element, ..self })
    }
}

pub(crate) struct Array {
    pub name: &'static str,
    address: u64,
    bytes: u64,
    align: usize,
}

impl Array {
    /// `values` values, each of `align` bytes.
    pub fn new(name: &'static str, address: u64, values: usize, align: usize) -> Self {
        Self { name, address, bytes: (values * align) as u64, align }
    }

    /// Gives its address as the GPU sees it.
    pub fn check(&self, context: &Context) -> Result<u64> {
        if self.address == 0 {
            return Err(self.refuse("are a null pointer"));
        }
        if !self.address.is_multiple_of(self.align as u64) {
            return Err(self.refuse(format_args!("are not aligned to {} bytes", self.align)));
        }
        const USABLE: &str = "use device, pool or pinned memory";
        let found = Allocation::around(context, self.address)?;
        if found.managed != 0 {
            return Err(self.refuse(format_args!("are in managed memory: {USABLE}")));
        }
        if found.memory_type == CU_MEMORYTYPE_DEVICE as u32 {
            if found.ordinal != context.ordinal {
                let theirs = found.ordinal;
                let ours = context.ordinal;
                return Err(
                    self.refuse(format_args!("are on cuda:{theirs}, but the index is on cuda:{ours}"))
                );
            }
        } else if found.memory_type != CU_MEMORYTYPE_HOST as u32 {
            return Err(self.refuse(format_args!("are in pageable host memory, or freed: {USABLE}")));
        }
        if found.on_gpu == 0 {
            return Err(self.refuse("are in memory that is not mapped for this GPU"));
        }
        // An allocator may report a whole segment, so this is only an upper bound.
        let range = found.start..found.start + found.len;
        if let Some(room) = range.contains(&self.address).then(|| range.end - self.address)
            && room < self.bytes
        {
            return Err(
                self.refuse(format_args!("need {} bytes, but their allocation has {room}", self.bytes))
            );
        }
        Ok(found.on_gpu)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.address < other.address + other.bytes && other.address < self.address + self.bytes
    }

    #[track_caller]
    pub fn refuse(&self, reason: impl std::fmt::Display) -> Error {
        Error::invalid(format!("the {} at {:#x} {reason}", self.name, self.address))
    }
}

/// What the driver knows about an address. All zeros, if it knows nothing.
#[derive(Default)]
struct Allocation {
    memory_type: u32,
    managed: u32,
    ordinal: u32,
    on_gpu: u64,
    start: u64,
    len: u64,
}

impl Allocation {
    fn around(context: &Context, address: u64) -> Result<Self> {
        let mut found = Self::default();
        let wanted: [(Attribute, *mut c_void); 6] = [
            (Attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (&raw mut found.memory_type).cast()),
            (Attribute::CU_POINTER_ATTRIBUTE_IS_MANAGED, (&raw mut found.managed).cast()),
            (Attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, (&raw mut found.ordinal).cast()),
            (Attribute::CU_POINTER_ATTRIBUTE_DEVICE_POINTER, (&raw mut found.on_gpu).cast()),
            (Attribute::CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, (&raw mut found.start).cast()),
            (Attribute::CU_POINTER_ATTRIBUTE_RANGE_SIZE, (&raw mut found.len).cast()),
        ];
        let mut names = wanted.map(|(name, _)| name);
        let mut values = wanted.map(|(_, value)| value);
        // SAFETY: each value has the size of its attribute, and the address is never read.
        unsafe {
            call!(
                context,
                cuPointerGetAttributes(names.len() as u32, names.as_mut_ptr(), values.as_mut_ptr(), address)
            )
        }?;
        Ok(found)
    }
}
