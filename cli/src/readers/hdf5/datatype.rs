//! Where a dataset's numbers keep their bits. The library tells only their size, which bf16 shares with f16.

use anyhow::{Context, Result, bail, ensure};
use hdf5_reader::{ByteOrder, Dataset, Datatype};

use crate::readers::packed::Scalar;

/// Each float's bits of exponent and of mantissa.
const FLOATS: [(Scalar, u8, u8); 4] =
    [(Scalar::F64, 11, 52), (Scalar::F32, 8, 23), (Scalar::F16, 5, 10), (Scalar::Bf16, 8, 7)];

pub struct Number {
    pub scalar: Scalar,
    pub big_endian: bool,
    signed: bool,
    /// The unused bits below and above the value.
    low_padding: u32,
    high_padding: u32,
}

impl Number {
    /// Reads the "Datatype message" of HDF5's file format specification.
    pub fn of(dataset: &Dataset) -> Result<Self> {
        let message = dataset.raw_datatype()?;
        let (scalar, signed, order) = match *dataset.dtype() {
            Datatype::FloatingPoint { size, byte_order } => (float(&message, size), true, byte_order),
            Datatype::FixedPoint { size, signed, byte_order } => {
                (Scalar::integer(size.into(), signed), signed, byte_order)
            }
            _ => bail!("it does not hold plain numbers"),
        };
        let scalar = scalar.context("its numbers have an unusual layout of bits: save them as float32")?;
        // The library has read these fields, so they are there.
        let field = |at: usize| u32::from(u16::from_le_bytes([message[at], message[at + 1]]));
        let low_padding = field(8);
        let precision = field(10);
        let bits = 8 * scalar.bytes() as u32;
        ensure!(precision > 0 && low_padding + precision <= bits, "its numbers do not fit their {bits} bits");
        let high_padding = bits - precision - low_padding;
        Ok(Self { scalar, big_endian: order == ByteOrder::BigEndian, signed, low_padding, high_padding })
    }

    /// Makes each integer that uses only some of its bits a plain one.
    pub fn remove_padding(&self, bytes: &mut [u8]) {
        if self.low_padding + self.high_padding == 0 {
            return;
        }
        let size = self.scalar.bytes() as usize;
        let above = self.high_padding + 8 * (8 - size as u32);
        let spare = above + self.low_padding;
        let swap = |stored: &mut [u8]| {
            if self.big_endian {
                stored.reverse();
            }
        };
        for stored in bytes.chunks_exact_mut(size) {
            swap(stored);
            let mut wide = [0; 8];
            wide[..size].copy_from_slice(stored);
            let top = u64::from_le_bytes(wide) << above;
            let value = if self.signed { (top as i64 >> spare) as u64 } else { top >> spare };
            stored.copy_from_slice(&value.to_le_bytes()[..size]);
            swap(stored);
        }
    }
}

/// The float whose IEEE 754 layout `message` describes.
fn float(message: &[u8], size: u8) -> Option<Scalar> {
    // These flags say that the mantissa's top bit is implied, and that the byte order is not VAX's.
    let is_ieee = message[1] & 0b0111_0000 == 0b0010_0000;
    let describes = |&(scalar, exponent, mantissa): &(Scalar, u8, u8)| {
        let sign = exponent + mantissa;
        let bias = (1_u32 << (exponent - 1)) - 1;
        scalar.bytes() == u64::from(size)
            && message[2] == sign
            && message[8..16] == [0, 0, sign + 1, 0, mantissa, exponent, 0, mantissa]
            && message[16..20] == bias.to_le_bytes()
    };
    FLOATS.into_iter().find(describes).filter(|_| is_ieee).map(|(scalar, ..)| scalar)
}
