//! The tags of FAISS's classes, and why the others are refused.

use crate::interop::input::Input;
use crate::types::Error;

pub(super) type Tag = [u8; 4];

pub(super) const FLAT_L2: Tag = *b"IxF2";
pub(super) const FLAT_IP: Tag = *b"IxFI";
pub(super) const FLAT_OTHER: Tag = *b"IxFl";
pub(super) const SCALARS: Tag = *b"IxSQ";
pub(super) const HNSW_FLAT: Tag = *b"IHNf";
pub(super) const HNSW_CAGRA: Tag = *b"IHc2";
/// From before it recorded an element type.
pub(super) const OLD_HNSW_CAGRA: Tag = *b"IHNc";
pub(super) const IVF_FLAT: Tag = *b"IwFl";
pub(super) const MULTI_INDEX: Tag = *b"Imiq";
pub(super) const ID_MAP: Tag = *b"IxMp";
pub(super) const ID_MAP_2: Tag = *b"IxM2";
/// In the place of an index that was left out.
pub(super) const NULL: Tag = *b"null";

/// The classes that hold codes in place of rows, each after its tags.
const CODED: &[(&str, &str)] = &[
    ("IxPq", "IndexPQ"),
    ("IPfs", "IndexPQFastScan"),
    ("IxSQ", "IndexScalarQuantizer"),
    ("IxHe", "IndexLSH"),
    ("IxRq", "IndexResidualQuantizer"),
    ("IxLS", "IndexLocalSearchQuantizer"),
    ("IxPR", "IndexProductResidualQuantizer"),
    ("IxPL", "IndexProductLocalSearchQuantizer"),
    ("Ixrq Ixrr", "IndexRaBitQ"),
    ("Irfn", "IndexRaBitQFastScan"),
    ("IxEe", "IndexEDEN"),
    ("IxLa", "IndexLattice"),
    ("IRMf IRMh", "IndexRowwiseMinMax"),
    ("IwPQ IvPQ", "IndexIVFPQ"),
    ("IwQR IvQR", "IndexIVFPQR"),
    ("IwPf", "IndexIVFPQFastScan"),
    ("IwSq IwSQ IvSQ", "IndexIVFScalarQuantizer"),
    ("IwRQ", "IndexIVFResidualQuantizer"),
    ("IwLS", "IndexIVFLocalSearchQuantizer"),
    ("IwPR", "IndexIVFProductResidualQuantizer"),
    ("IwPL", "IndexIVFProductLocalSearchQuantizer"),
    ("Iwrq Iwrr", "IndexIVFRaBitQ"),
    ("Iwrn", "IndexIVFRaBitQFastScan"),
    ("IwEe", "IndexIVFEDEN"),
    ("IwSh", "IndexIVFSpectralHash"),
    ("IHNp", "IndexHNSWPQ"),
    ("IHNs", "IndexHNSWSQ"),
    ("IHN2", "IndexHNSW2Level"),
    ("IHNr IHNg", "IndexHNSWRaBitQ"),
    ("INSp", "IndexNSGPQ"),
    ("INSs", "IndexNSGSQ"),
];

const OTHERS: &[(&str, &str)] = &[
    ("IxPT", "IndexPreTransform"),
    ("IxRF", "IndexRefine"),
    ("IwFd", "IndexIVFFlatDedup"),
    ("INSf", "IndexNSGFlat"),
    ("INNf", "IndexNNDescentFlat"),
    ("IxFP", "IndexFlatL2Panorama"),
    ("IwPn IwP2", "IndexIVFFlatPanorama"),
    ("IHfP", "IndexHNSWFlatPanorama"),
    ("IBxF", "IndexBinaryFlat"),
    ("IBwF", "IndexBinaryIVF"),
    ("IBHf", "IndexBinaryHNSW"),
    ("IBHh", "IndexBinaryHash"),
    ("IBMp IBM2", "IndexBinaryIDMap"),
];

fn find(classes: &[(&str, &'static str)], tag: Tag) -> Option<&'static str> {
    classes.iter().find(|(tags, _)| tags.split(' ').any(|own| own.as_bytes() == tag)).map(|&(_, name)| name)
}

/// The class of an index that is not read.
pub(super) fn class_of(tag: Tag) -> Option<&'static str> {
    find(CODED, tag).or(find(OTHERS, tag))
}

pub(super) fn name_of(tag: Tag) -> String {
    class_of(tag).map_or_else(|| format!("index with the tag \"{}\"", tag.escape_ascii()), str::to_owned)
}

#[track_caller]
pub(super) fn refusal(input: &Input<'_>, tag: Tag) -> Error {
    let cause = match find(CODED, tag) {
        Some(_) => "which holds no whole rows",
        None => "and only Flat, HNSWFlat, HNSWCagra and IVFFlat are read",
    };
    input.unusable(format!("it is a FAISS {}, {cause}: build from the original vectors", name_of(tag)))
}
