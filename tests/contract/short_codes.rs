//! Rows that vary along few of their axes, to which a GPU fits short codes, and all that leaves those axes.

use warpwalk::{Device, ElementType, Filter, Index, Metric, Plan, SearchOptions};

use crate::effort::EFFORT;
use crate::files::reloaded;
use crate::offloaded::Home;
use crate::support::data::Data;
use crate::support::devices::{LARGE_BATCH, Suite};
use crate::support::oracle::{METRICS, Oracle};
use crate::{add_rows, build, check_index, check_options, check_walks, search};

/// A smaller index keeps whole codes.
const ROWS: usize = 8200;
const DIM: usize = 384;
const QUERIES: usize = 30;

pub fn add(suite: &mut Suite) {
    for metric in METRICS {
        suite.add_on_gpu(&format!("short_codes::searches_{metric}"), move |device| searches(device, metric));
    }
    suite.add_on_gpu("short_codes::rows_of_bytes", rows_of_bytes);
    suite.add_on_gpu("short_codes::later_rows_leave_the_axes", later_rows_leave_the_axes);
    suite.add_on_gpu("short_codes::a_few_strangers", a_few_strangers);
}

/// Near a space of 12 dimensions, with a tail in all the others.
fn usual() -> (Data, Data) {
    let tail = Data::normal(ROWS + QUERIES, DIM, 141);
    Data::embedded(ROWS + QUERIES, DIM, 140)
        .map(|row, column, x| x + 0.1 * tail.row(row)[column])
        .split(QUERIES)
}

fn check_all_ways(index: &Index, metric: Metric, rows: &Data, queries: &Data) {
    let oracle = Oracle::new(metric, rows, queries);
    check_index(index, &oracle, queries);
    check_walks(index, &oracle, queries, 100, 0.95);
    let batch = index
        .search(queries.cycled(LARGE_BATCH).vectors(), &SearchOptions::new(10).plan(Plan::Graph))
        .unwrap();
    assert!(
        oracle.clone().cycled(LARGE_BATCH).recall(&batch, 10) >= 0.95 && batch.scanned() < LARGE_BATCH / 4
    );
    let options = SearchOptions::new(10).filter(&Filter::allow((0..ROWS as u64).step_by(5)));
    check_options(index, &oracle.among(|id| id.is_multiple_of(5)), queries, &options, EFFORT, 0.95);

    // These lie mostly in the tail, and the last wholly.
    let noise = Data::normal(QUERIES, DIM, 142);
    for share in [0.2, 0.0] {
        let strange = queries.map(|row, column, x| share * x + noise.row(row)[column]);
        let oracle = Oracle::new(metric, rows, &strange);
        let recall = oracle.recall(&search(index, strange.vectors(), 10, Plan::Graph), 10);
        assert!(recall >= 0.93, "recall is {recall} with a share of {share}");
        oracle.assert_exact(&search(index, strange.vectors(), 10, Plan::Exact), 10);
    }
}

fn searches(device: Device, metric: Metric) {
    let (rows, queries) = usual();
    let index = build(device, metric, &rows);
    check_all_ways(&index, metric, &rows, &queries);
    let hasty = SearchOptions::new(10).plan(Plan::Graph).effort(0.01);
    let [built, loaded] =
        [&index, &reloaded(&index, device)].map(|index| index.search(queries.vectors(), &hasty).unwrap());
    assert_eq!(built, loaded);
    for home in [Home::Host, Home::Disk] {
        check_all_ways(&index.copy_to(&home.on(device)).unwrap(), metric, &rows, &queries);
    }
}

fn rows_of_bytes(device: Device) {
    let (rows, queries) = usual();
    let rows = rows.stored_as(ElementType::U8);
    let queries = queries.stored_as(ElementType::U8);
    let index = Home::Host.build(device, Metric::SquaredL2, &rows);
    let oracle = Oracle::new(Metric::SquaredL2, &rows, &queries);
    check_index(&index, &oracle, &queries);
    check_index(&reloaded(&index, device), &oracle, &queries);
}

/// Too few to have the codes fitted again, and then enough.
fn later_rows_leave_the_axes(device: Device) {
    let (built, usual_queries) = usual();
    let (later, queries) = Data::embedded(900 + QUERIES, DIM, 143).split(QUERIES);
    let rows = Data::new(
        [&built, &later]
            .iter()
            .flat_map(|data| (0..data.len()).flat_map(|row| data.row(row)))
            .copied()
            .collect(),
        DIM,
    );
    let index = build(device, Metric::SquaredL2, &built);
    let on_disk = index.copy_to(&Home::Disk.on(device)).unwrap();
    for (index, added) in [(&on_disk, 0..400), (&index, 0..400), (&index, 400..900)] {
        add_rows(index, &rows, ROWS + added.start..ROWS + added.end, 250);
        for queries in [&queries, &usual_queries] {
            let oracle =
                Oracle::new(Metric::SquaredL2, &rows, queries).among(|id| id < (ROWS + added.end) as u64);
            check_index(index, &oracle, queries);
        }
    }
}

/// Short codes put rows that lie wholly off the axes all in one place, and a query that does too.
fn a_few_strangers(device: Device) {
    let strangers = Data::normal(ROWS / 200, DIM, 144);
    let rows =
        usual().0.map(|row, column, x| if row % 200 == 0 { strangers.row(row / 200)[column] } else { x });
    let noise = Data::normal(strangers.len(), DIM, 145);
    let queries = strangers.map(|row, column, x| x + 0.75 * noise.row(row)[column]);
    let oracle = Oracle::new(Metric::Cosine, &rows, &queries);
    let index = build(device, Metric::Cosine, &rows);
    for index in [&index, &index.copy_to(&Home::Disk.on(device)).unwrap()] {
        let found = search(index, queries.vectors(), 10, Plan::Graph);
        assert!(oracle.recall(&found, 10) > 0.97);
    }
}
