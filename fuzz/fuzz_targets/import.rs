//! The readers of FAISS's, cuVS's and hnswlib's files. Whatever they accept must become a sound index.

#![no_main]

use libfuzzer_sys::fuzz_target;
use warpwalk::{Device, ErrorKind, ImportOptions, Index, Metric};

fuzz_target!(|input: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    for metric in [Metric::SquaredL2, Metric::Cosine, Metric::InnerProduct] {
        match Index::import(&file, &ImportOptions::new().device(Device::Cpu).metric(metric)) {
            Ok(index) => {
                index.verify().unwrap();
                warpwalk_fuzz::exercise(&index);
            }
            Err(error) => assert!(matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::InvalidInput)),
        }
    }
});
