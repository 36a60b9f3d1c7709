//! The embedded kernel image, and a launch of one of its kernels.

use std::ffi::CStr;

#[repr(C, align(64))]
struct Aligned<T: ?Sized>(T);

static ALIGNED_IMAGE: &Aligned<[u8]> = &Aligned(*include_bytes!("../../kernels/warpwalk.fatbin"));

/// The fatbin that `kernels/build.sh` makes.
pub(crate) fn image() -> &'static [u8] {
    &ALIGNED_IMAGE.0
}

macro_rules! kernels {
    ($($kernel:ident = $name:literal,)*) => {
        /// A kernel of the image. `kernel as usize` is its place in [`Kernel::ALL`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Kernel { $($kernel),* }

        impl Kernel {
            pub const ALL: &[Self] = &[$(Self::$kernel),*];

            pub fn name(self) -> &'static CStr {
                match self { $(Self::$kernel => $name),* }
            }
        }
    };
}

kernels! {
    Rescore = c"rescore",
}

const MAX_ARGUMENT_WORDS: usize = 24;

/// One launch. Every kernel takes a single struct by value.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Launch {
    pub kernel: Kernel,
    pub blocks: [u32; 2],
    pub threads: u32,
    pub shared_bytes: u32,
    /// The struct, padded with zeros.
    pub argument: [u64; MAX_ARGUMENT_WORDS],
}
