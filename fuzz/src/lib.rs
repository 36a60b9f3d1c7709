//! What the targets that read files share.

use warpwalk::{AttributeType, Attributes, Device, Index, LoadOptions, Plan, SearchOptions, Vectors};

pub fn on_cpu() -> LoadOptions {
    LoadOptions::new().device(Device::Cpu)
}

/// Whatever its file held, an index must answer, take writes, and survive a save.
pub fn exercise(index: &Index) {
    let mut ids = index.ids().unwrap();
    let dim = index.info().dim;
    let ones = vec![1u8; dim];
    let row = Vectors::new(&ones, dim).unwrap();
    let search = |ids: &[u64]| {
        for plan in [Plan::Graph, Plan::Exact] {
            let found = index.search(row, &SearchOptions::new(5).plan(plan)).unwrap();
            assert_eq!(found.ids(0).len(), ids.len().min(5));
            assert!(found.ids(0).iter().all(|id| ids.contains(id)));
            assert!(found.distances(0).is_sorted() && found.distances(0).iter().all(|x| x.is_finite()));
        }
    };
    search(&ids);

    index.upsert_with_attributes(&[7], row, &one_row_of_attributes(index)).unwrap();
    ids.retain(|&id| id != 7);
    index.remove(ids.pop().as_slice()).unwrap();
    ids.push(7);
    search(&ids);
    let again = Index::from_bytes(&index.to_bytes().unwrap(), &on_cpu()).unwrap();
    assert_eq!((again.info(), again.info().len), (index.info(), ids.len()));
}

/// A new row must give every column.
fn one_row_of_attributes(index: &Index) -> Attributes {
    index.info().attributes.iter().fold(Attributes::new(), |all, (name, kind)| match kind {
        AttributeType::Integer => all.integers(name, [1]),
        AttributeType::Float => all.floats(name, [1.0]),
        AttributeType::String => all.strings(name, ["one"]),
        _ => all.tags(name, [["one"]]),
    })
}
