//! The caller's rows, in host or GPU memory.

use std::ffi::c_void;

use bytemuck::CheckedBitPattern;
use warpwalk::gpu::DeviceVectors;
use warpwalk::{ElementType, Vectors, bf16, f16};

use crate::arguments::{array, constant};
use crate::error::{Error, Result};

/// The type of the values in a row.
#[derive(Clone, Copy, CheckedBitPattern)]
#[repr(u32)]
pub enum Element {
    F32 = 1,
    /// IEEE half precision.
    F16,
    I8,
    U8,
    /// The high half of a float.
    Bf16,
}

impl Element {
    pub fn of(element: ElementType) -> Result<Self> {
        match element {
            ElementType::F32 => Ok(Self::F32),
            ElementType::F16 => Ok(Self::F16),
            ElementType::I8 => Ok(Self::I8),
            ElementType::U8 => Ok(Self::U8),
            ElementType::Bf16 => Ok(Self::Bf16),
            other => Err(Error::invalid(format!("the C interface has no name for rows of {other}"))),
        }
    }

    pub fn type_and_size(self) -> (ElementType, usize) {
        match self {
            Self::F32 => (ElementType::F32, 4),
            Self::F16 => (ElementType::F16, 2),
            Self::I8 => (ElementType::I8, 1),
            Self::U8 => (ElementType::U8, 1),
            Self::Bf16 => (ElementType::Bf16, 2),
        }
    }
}

/// Rows, one after another in memory.
#[repr(C)]
pub struct Rows {
    values: *const c_void,
    /// The size of `values`, which must be just what the other fields make it.
    bytes: usize,
    /// The number of rows.
    count: usize,
    /// The number of values in a row.
    dim: usize,
    /// A WarpwalkElement.
    element: u32,
}

impl Rows {
    /// # Safety
    /// `values` is null, or has `bytes` bytes of host memory that stay unchanged while `self` is borrowed.
    pub unsafe fn on_host(&self) -> Result<Vectors<'_>> {
        // SAFETY: the caller's promise, and the shape was checked against `bytes`.
        unsafe {
            match self.checked_element()? {
                Element::F32 => self.view::<f32>(),
                Element::F16 => self.view::<f16>(),
                Element::I8 => self.view::<i8>(),
                Element::U8 => self.view::<u8>(),
                Element::Bf16 => self.view::<bf16>(),
            }
        }
    }

    /// The library checks the address with the driver.
    pub fn on_device(&self) -> Result<DeviceVectors> {
        let (element, _) = self.checked_element()?.type_and_size();
        Ok(DeviceVectors::new(self.values.addr() as u64, self.count, self.dim, element))
    }

    pub fn count(&self) -> usize {
        self.count
    }

    fn checked_element(&self) -> Result<Element> {
        let Self { bytes, count, dim, .. } = *self;
        let element: Element = constant(self.element, "element")?;
        let (name, size) = element.type_and_size();
        if count.checked_mul(dim).and_then(|values| values.checked_mul(size)) != Some(bytes) {
            return Err(Error::invalid(format!(
                "`bytes` is {bytes}, which is not the size of {count} rows of {dim} {name} values"
            )));
        }
        Ok(element)
    }

    /// # Safety
    /// As [`on_host`](Self::on_host).
    unsafe fn view<T: warpwalk::Element>(&self) -> Result<Vectors<'_>> {
        // SAFETY: the caller's promise is the same.
        let values = unsafe { array(self.values.cast::<T>(), self.bytes / size_of::<T>(), "values") }?;
        Ok(Vectors::new(values, self.dim)?)
    }
}
