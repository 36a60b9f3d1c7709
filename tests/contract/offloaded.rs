//! Indexes whose full rows stay in host memory, or on disk.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;

use warpwalk::{BuildOptions, Device, ErrorKind, Filter, Index, LoadOptions, Metric, Plan, SearchOptions};

use crate::effort::EFFORT;
use crate::files::saved;
use crate::support::data::{Data, ELEMENTS};
use crate::support::devices::{LARGE_BATCH, Suite};
use crate::support::oracle::{METRICS, Oracle};
use crate::{PLANS, add_rows, build, check_index, check_options, check_plans, check_walks, search};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Home {
    Host,
    Disk,
}

impl Home {
    pub fn build(self, device: Device, metric: Metric, rows: &Data) -> Index {
        let options = BuildOptions::new(metric).device(device);
        Index::build(
            rows.vectors(),
            &options.rows_on_host(self == Self::Host).rows_on_disk(self == Self::Disk),
        )
        .unwrap()
    }

    pub fn on(self, device: Device) -> LoadOptions {
        LoadOptions::new().device(device).rows_on_host(self == Self::Host).rows_on_disk(self == Self::Disk)
    }
}

pub fn add(suite: &mut Suite) {
    type Case = fn(Device, Home);
    let cases: [(&str, Case); 6] = [
        ("every_type_is_built_and_searched", every_type_is_built_and_searched),
        ("a_large_batch_of_bytes", a_large_batch_of_bytes),
        ("tiny_indexes_are_copied", tiny_indexes_are_copied),
        ("filters_and_odd_queries", filters_and_odd_queries),
        ("a_cluster_that_codes_cannot_resolve", a_cluster_that_codes_cannot_resolve),
        ("writes_and_rebuilds", writes_and_rebuilds),
    ];
    for (name, case) in cases {
        suite.add(&format!("offloaded::{name}_on_host"), move |device| case(device, Home::Host));
        suite.add(&format!("offloaded::{name}_on_disk"), move |device| case(device, Home::Disk));
    }
    cases!(
        suite,
        a_replaced_file_gives_the_old_answers,
        a_damaged_file_gives_an_error,
        format_1_stays_on_disk_too,
        two_homes_are_refused
    );
}

fn every_type_is_built_and_searched(device: Device, home: Home) {
    let (rows, queries) = Data::embedded(310, 19, 61).split(10);
    // Both 8-bit types come under squared L2, where rows on the device would be their own codes.
    let metrics = [METRICS[1], METRICS[2], Metric::SquaredL2, Metric::SquaredL2, METRICS[1]];
    for (element, metric) in ELEMENTS.into_iter().zip(metrics) {
        let rows = rows.stored_as(element);
        let queries = queries.stored_as(element);
        let built = home.build(device, metric, &rows);
        let usual = build(device, metric, &rows);
        assert!(saved(&built) == saved(&usual), "the files of {element} differ");
        check_plans(&built, &Oracle::new(metric, &rows, &queries), &queries, 0.95);
        assert_eq!(built.get(&[7]).unwrap(), [Some(rows.row(7).to_vec())]);
        let copy = usual.copy_to(&home.on(device)).unwrap();
        for plan in PLANS {
            let [found, again] = [&built, &copy].map(|index| search(index, queries.vectors(), 10, plan));
            assert_eq!(found, again);
        }
    }
}

fn a_large_batch_of_bytes(device: Device, home: Home) {
    let (rows, queries) = Data::embedded(900, 32, 62).split(600);
    let rows = rows.stored_as(ELEMENTS[3]);
    let oracle = Oracle::new(Metric::SquaredL2, &rows, &queries.stored_as(ELEMENTS[3])).cycled(LARGE_BATCH);
    let batch = queries.cycled(LARGE_BATCH).stored_as(ELEMENTS[3]);
    check_walks(&home.build(device, Metric::SquaredL2, &rows), &oracle, &batch, 10, 0.95);
}

fn tiny_indexes_are_copied(device: Device, home: Home) {
    for len in [0, 1, 3] {
        let built = home.build(device, Metric::SquaredL2, &Data::normal(len, 5, 63));
        let copy = built.copy_to(&home.on(device)).unwrap();
        for plan in PLANS {
            let found =
                copy.search(Data::normal(1, 5, 64).vectors(), &SearchOptions::new(9).plan(plan)).unwrap();
            assert_eq!(found.ids(0).len(), len);
        }
    }
}

fn filters_and_odd_queries(device: Device, home: Home) {
    let (rows, usual) = Data::embedded(1220, 40, 65).split(20);
    let odd = Data::normal(20, 40, 66).map(|_, _, x| 30.0 * x);
    for metric in METRICS {
        let index = home.build(device, metric, &rows);
        for one_in in [2, 3, 20] {
            let options = SearchOptions::new(10).filter(&Filter::allow((0..1200).step_by(one_in)));
            let oracle = Oracle::new(metric, &rows, &usual).among(|id| id.is_multiple_of(one_in as u64));
            check_options(&index, &oracle, &usual, &options, EFFORT, 0.95);
        }
        let filters = vec![Filter::allow(0..30); 20];
        let each = index.search(usual.vectors(), &SearchOptions::new(10).filter_each(&filters)).unwrap();
        Oracle::new(metric, &rows, &usual).among(|id| id < 30).assert_exact(&each, 10);

        let oracle = Oracle::new(metric, &rows, &odd);
        assert!(oracle.recall(&search(&index, odd.vectors(), 10, Plan::Graph), 10) >= 0.95);
        for k in [1, 100, 200] {
            oracle.assert_exact(&search(&index, odd.vectors(), k, Plan::Exact), k);
        }
    }
}

/// It is too small a share of the rows to have a say in their codes.
fn a_cluster_that_codes_cannot_resolve(device: Device, home: Home) {
    let spread = Data::embedded(5020, 24, 67);
    let all = spread.map(|row, column, x| if row >= 4850 { spread.row(0)[column] + 1e-3 * x } else { x });
    let (rows, queries) = all.split(20);
    let found = search(&home.build(device, Metric::SquaredL2, &rows), queries.vectors(), 10, Plan::Graph);
    assert!(Oracle::new(Metric::SquaredL2, &rows, &queries).recall(&found, 10) >= 0.95);
    // Here they all are.
    let (rows, queries) = Data::blobs(620, 16, 3, 1000.0, 0.01, 68).split(20);
    check_index(
        &home.build(device, Metric::SquaredL2, &rows),
        &Oracle::new(Metric::SquaredL2, &rows, &queries),
        &queries,
    );
}

fn writes_and_rebuilds(device: Device, home: Home) {
    let (rows, queries) = Data::embedded(920, 20, 69).split(20);
    for (metric, keep) in [(Metric::Cosine, false), (Metric::InnerProduct, true)] {
        let file = tempfile::NamedTempFile::new().unwrap();
        build(device, metric, &rows.pick(0..700)).save(&file).unwrap();
        let index = Index::load(&file, &home.on(device).keep_host_copy(keep)).unwrap();
        add_rows(&index, &rows, 700..703, 1);
        add_rows(&index, &rows, 703..900, 100);
        index.remove(&[3, 800]).unwrap();
        let oracle = Oracle::new(metric, &rows, &queries).among(|id| id != 3 && id != 800);
        check_index(&index, &oracle, &queries);
        // The file that it reads is the one that it replaces.
        index.save(&file).unwrap();
        check_index(&Index::load(&file, &home.on(device)).unwrap(), &oracle, &queries);
        index.compact().unwrap();
        check_index(&index, &oracle, &queries);
    }
}

fn a_replaced_file_gives_the_old_answers(device: Device) {
    let (rows, queries) = Data::embedded(310, 8, 70).split(10);
    let file = tempfile::NamedTempFile::new().unwrap();
    build(device, Metric::SquaredL2, &rows).save(&file).unwrap();
    let index = Index::load(&file, &Home::Disk.on(device)).unwrap();
    build(device, Metric::SquaredL2, &Data::normal(300, 8, 71)).save(&file).unwrap();
    let oracle = Oracle::new(Metric::SquaredL2, &rows, &queries);
    check_index(&index, &oracle, &queries);
    drop(file);
    check_index(&index, &oracle, &queries);
}

fn a_damaged_file_gives_an_error(device: Device) {
    let rows = Data::embedded(300, 8, 72);
    let whole = saved(&build(device, Metric::SquaredL2, &rows));
    let value = rows.row(7)[2].to_le_bytes();
    let at = whole.windows(4).position(|bytes| bytes == value).unwrap();
    let other = saved(&build(device, Metric::SquaredL2, &Data::normal(300, 8, 73)));
    type Harm<'a> = &'a dyn Fn(&File);
    let harms: [(Harm, &str); 3] = [
        (&|file| file.write_all_at(&[value[0] ^ 1], at as u64).unwrap(), "fails its checksum"),
        (&|file| file.write_all_at(&other, 0).unwrap(), "fails its checksum"),
        (&|file| file.set_len(100).unwrap(), "cut short"),
    ];
    for (harm, message) in harms {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, &whole).unwrap();
        let index = Index::load(&file, &Home::Disk.on(device)).unwrap();
        harm(file.as_file());
        let search = |plan| index.search(rows.slice(7..8), &SearchOptions::new(3).plan(plan)).map(drop);
        let load = Index::load(&file, &Home::Disk.on(device)).map(drop);
        assert_eq!(load.is_ok(), fs::read(&file).unwrap() == other);
        for outcome in [
            search(Plan::Graph),
            search(Plan::Exact),
            index.get(&[7]).map(drop),
            index.verify(),
            index.to_bytes().map(drop),
        ] {
            let error = outcome.unwrap_err();
            assert!(error.kind() == ErrorKind::Corrupt && error.to_string().contains(message), "{error}");
        }
        fs::write(&file, &whole).unwrap();
        search(Plan::Exact).unwrap();
    }
}

fn format_1_stays_on_disk_too(device: Device) {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, include_bytes!("../golden/v1.warpwalk")).unwrap();
    let index = Index::load(&file, &Home::Disk.on(device)).unwrap();
    assert_eq!(index.get(&[1030]).unwrap(), [Some(vec![10.0, 3.0, -5.0])]);
    file.as_file().set_len(100).unwrap();
    assert_eq!(index.get(&[1030]).unwrap_err().kind(), ErrorKind::Corrupt);
}

fn two_homes_are_refused(device: Device) {
    let index = build(device, Metric::SquaredL2, &Data::normal(3, 2, 74));
    let error = index.copy_to(&Home::Disk.on(device).rows_on_host(true)).unwrap_err();
    assert_eq!(error.to_string(), "an index takes rows_on_host or rows_on_disk, not both");
}
