//! What `add`, `upsert`, `remove`, `get` and `compact` each promise.

use warpwalk::Metric::SquaredL2;
use warpwalk::{BuildOptions, Device, ElementType, Index, LoadOptions, Metric, Vectors};

use crate::files::{reloaded, saved};
use crate::input::{assert_refused, spoil};
use crate::support::data::{Data, ELEMENTS};
use crate::support::devices::Suite;
use crate::support::oracle::{METRICS, Oracle};
use crate::{PLANS, add_rows, build, build_first, check_index, ids, search};

pub fn add(suite: &mut Suite) {
    for (element, metric) in ELEMENTS.into_iter().zip(METRICS.into_iter().cycle()) {
        suite.add(&format!("writes::each_verb_{element}"), move |device| {
            each_verb(device, element, BuildOptions::new(metric));
        });
    }
    cases!(
        suite,
        with_rows_on_the_host,
        with_a_host_copy,
        errors_change_nothing,
        rows_of_another_type_are_converted,
        an_empty_index_is_saved_loaded_and_added_to,
        copies_go_their_own_ways,
        the_same_calls_give_the_same_file,
    );
}

/// Checks that id `i` holds row `holds[i]` of `rows`, and that there are no other ids.
#[track_caller]
fn assert_holds(index: &Index, rows: &Data, holds: &[Option<usize>], queries: &Data) {
    let live: Vec<u64> = (0..).zip(holds).filter_map(|(id, row)| row.map(|_| id)).collect();
    assert_eq!((index.ids().unwrap(), index.info().len), (live.clone(), live.len()));
    let wanted: Vec<_> = holds.iter().map(|row| row.map(|row| rows.row(row).to_vec())).collect();
    assert!(index.get(&ids(0..holds.len())).unwrap() == wanted, "`get` gives other rows");
    let oracle = Oracle::new(index.info().metric, &rows.pick(holds.iter().flatten().copied()), queries);
    check_index(index, &oracle.with_ids(&live), queries);
}

/// The writes are small, so that the index keeps its removed rows until it is compacted.
fn each_verb(device: Device, element: ElementType, options: BuildOptions) {
    let (rows, queries) = Data::embedded(510, 19, 80).split(10);
    let rows = rows.stored_as(element);
    let queries = queries.stored_as(element);
    let index = Index::build(rows.slice(0..400), &options.device(device)).unwrap();
    let mut holds: Vec<_> = (0..500).map(|row| (row < 400).then_some(row)).collect();

    add_rows(&index, &rows, 400..460, 59);
    (400..460).for_each(|id| holds[id] = Some(id));
    assert_holds(&index, &rows, &holds, &queries);

    index.upsert(&[7, 470, 455], rows.slice(497..500)).unwrap();
    holds[7] = Some(497);
    holds[470] = Some(498);
    holds[455] = Some(499);
    assert_holds(&index, &rows, &holds, &queries);

    let nearest = search(&index, queries.slice(0..1), 5, PLANS[1]).ids(0).to_vec();
    assert_eq!(index.remove(&[&nearest[..], &nearest[..2], &[u64::MAX]].concat()).unwrap(), 5);
    assert_eq!((index.remove(&nearest).unwrap(), index.info().removed), (0, 7));
    nearest.iter().for_each(|&id| holds[id as usize] = None);
    assert_holds(&index, &rows, &holds, &queries);
    assert_holds(&reloaded(&index, device), &rows, &holds, &queries);
    assert_holds(&index.copy_to(&LoadOptions::new().device(Device::Cpu)).unwrap(), &rows, &holds, &queries);

    index.compact().unwrap();
    assert_eq!(index.info().removed, 0);
    add_rows(&index, &rows, 480..490, 10);
    (480..490).for_each(|id| holds[id] = Some(id));
    assert_holds(&index, &rows, &holds, &queries);
    assert_holds(&reloaded(&index, device), &rows, &holds, &queries);
}

fn with_rows_on_the_host(device: Device) {
    for element in [ElementType::F32, ElementType::U8] {
        each_verb(device, element, BuildOptions::default().rows_on_host(true));
    }
}

fn with_a_host_copy(device: Device) {
    each_verb(device, ElementType::F16, BuildOptions::default().keep_host_copy(true));
}

fn errors_change_nothing(device: Device) {
    let (rows, more) = Data::normal(109, 6, 81).split(9);
    let index = build(device, SquaredL2, &rows);
    let before = saved(&index);
    let fresh = ids(100..109);
    assert_refused(index.add(&[100, 42], more.slice(0..2)), "id 42");
    for write in [Index::add, Index::upsert] {
        assert_refused(write(&index, &[100, 101, 100], more.slice(0..3)), "id 100");
        assert_refused(write(&index, &fresh[..8], more.vectors()), "8 ids for 9 rows");
        assert_refused(write(&index, &fresh, spoil(&more, 7, f32::NAN).vectors()), "row 7 has NaN");
        assert_refused(write(&index, &fresh, Data::normal(9, 5, 82).vectors()), "dimension 5");
        write(&index, &[], more.slice(0..0)).unwrap();
    }
    assert_refused(index.upsert(&ids(0..9), spoil(&more, 8, f32::INFINITY).vectors()), "row 8 has infinity");
    assert!(saved(&index) == before, "a refused write changed the index");
    index.add(&fresh, more.vectors()).unwrap();
    assert_eq!(index.ids().unwrap(), ids(0..109));
}

fn rows_of_another_type_are_converted(device: Device) {
    let index = build(device, SquaredL2, &Data::normal(50, 2, 83).stored_as(ElementType::U8));
    index.add(&[50], Vectors::new(&[255.0f32, 0.0], 2).unwrap()).unwrap();
    for misfit in [256.0f32, -1.0] {
        assert_refused(index.add(&[51, 52], Vectors::new(&[1.0, 2.0, 3.0, misfit], 2).unwrap()), "row 1");
    }
    assert_eq!(index.get(&[51, 50]).unwrap(), [None, Some(vec![255.0, 0.0])]);
}

fn an_empty_index_is_saved_loaded_and_added_to(device: Device) {
    let row = Data::new(vec![1.0, -2.0, 3.0], 3);
    for metric in METRICS {
        let index = reloaded(&build(device, metric, &Data::new(Vec::new(), 3)), device);
        assert_eq!((index.remove(&[0]).unwrap(), index.get(&[0]).unwrap()), (0, vec![None]));
        index.compact().unwrap();
        index.add(&[0], row.vectors()).unwrap();
        assert_holds(&index, &row, &[Some(0)], &row);
    }
}

/// Each copy gives the same ids other rows, after the source has made room to grow in.
fn copies_go_their_own_ways(device: Device) {
    let (rows, queries) = Data::embedded(370, 8, 84).split(10);
    let source = build_first(device, SquaredL2, &rows, 290);
    add_rows(&source, &rows, 290..300, 5);
    let copy = || source.copy_to(&LoadOptions::new().device(device)).unwrap();
    let indexes = [(copy(), 300), (source.clone(), 320), (copy(), 340)];
    for step in [0, 10] {
        for (index, first) in &indexes {
            index.add(&ids(300 + step..310 + step), rows.slice(first + step..first + step + 10)).unwrap();
        }
    }
    for (index, first) in indexes {
        let holds: Vec<_> = (0..300).chain(first..first + 20).map(Some).collect();
        assert_holds(&index, &rows, &holds, &queries);
    }
}

fn the_same_calls_give_the_same_file(device: Device) {
    let rows = Data::embedded(1400, 16, 85);
    let written = |metric: Metric| {
        let index = build_first(device, metric, &rows, 1000);
        add_rows(&index, &rows, 1000..1004, 1);
        index.remove(&ids(0..30)).unwrap();
        add_rows(&index, &rows, 1004..1400, 300);
        saved(&index)
    };
    for metric in [SquaredL2, Metric::InnerProduct] {
        assert!(written(metric) == written(metric), "the files differ under {metric}");
    }
}
