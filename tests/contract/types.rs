//! Element types, metrics and ids.

use warpwalk::{BuildOptions, Device, ElementType, Index, Metric};

use crate::support::data::{Data, ELEMENTS};
use crate::support::devices::Suite;
use crate::support::oracle::{METRICS, Oracle};
use crate::{PLANS, build, build_and_check, check_plans, search};

pub fn add(suite: &mut Suite) {
    for element in ELEMENTS {
        for metric in METRICS {
            suite.add(&format!("types::{element}_{metric}"), move |device| {
                both_plans(device, element, metric)
            });
        }
        suite.add(&format!("types::any_query_of_{element}_rows"), move |device| any_query(device, element));
    }
    cases!(suite, distances_worked_by_hand, ids_are_the_callers);
}

fn both_plans(device: Device, element: ElementType, metric: Metric) {
    let (rows, queries) = Data::embedded(720, 40, 1).split(20);
    build_and_check(device, metric, &rows.stored_as(element), &queries.stored_as(element), 0.95);
}

fn any_query(device: Device, element: ElementType) {
    // From 0 to 127, which every type holds.
    let whole = Data::embedded(312, 24, 2).map(|_, _, x| (x * 20.0 + 64.0).round().clamp(0.0, 127.0));
    let typed = |data: &Data, element| match element {
        ElementType::I8 => data.map(|_, _, x| x / 40.0).stored_as(element),
        ElementType::U8 => data.map(|_, _, x| (x - 128.0) / 40.0).stored_as(element),
        _ => data.stored_as(element),
    };
    let (rows, queries) = whole.split(12);
    let index = build(device, Metric::SquaredL2, &typed(&rows, element));
    let oracle = Oracle::new(Metric::SquaredL2, &rows, &queries);
    for query_element in ELEMENTS {
        check_plans(&index, &oracle, &typed(&queries, query_element), 0.95);
    }
    // A query is not rounded or clamped to the rows' type.
    let beyond = queries.map(|_, column, x| if column == 0 { -300.25 } else { x + 0.37 });
    check_plans(&index, &Oracle::new(Metric::SquaredL2, &rows, &beyond), &beyond, 0.9);
}

fn distances_worked_by_hand(device: Device) {
    let rows = Data::new(vec![0.0, 2.0, 4.0, 0.0, -1.0, 0.0, 0.0, -3.0], 2);
    let query = Data::new(vec![3.0, 4.0], 2);
    for (metric, ids, distances) in [
        (Metric::SquaredL2, [0, 1, 2, 3], [13.0, 17.0, 32.0, 58.0]),
        (Metric::Cosine, [0, 1, 2, 3], [0.2, 0.4, 1.6, 1.8]),
        (Metric::InnerProduct, [1, 0, 2, 3], [-12.0, -8.0, 3.0, 12.0]),
    ] {
        let index = build(device, metric, &rows);
        for plan in PLANS {
            let found = search(&index, query.vectors(), 4, plan);
            assert_eq!(found.ids(0), ids, "{metric}, {plan}");
            let agree =
                found.distances(0).iter().zip(distances).all(|(got, wanted)| (got - wanted).abs() < 1e-6);
            assert!(agree, "{metric}, {plan}: {found:?}");
        }
    }
}

fn ids_are_the_callers(device: Device) {
    let (rows, others) = Data::embedded(310, 16, 3).split(10);
    let mut ids: Vec<u64> = (1..=300u64).map(|row| row.wrapping_mul(0x9e37_79b9_7f4a_7c15)).collect();
    let extremes = [u64::MAX, 0, u64::from(u32::MAX), (1 << 53) + 1];
    ids[..4].copy_from_slice(&extremes);
    let index = Index::build_with_ids(&ids, rows.vectors(), &BuildOptions::default().device(device)).unwrap();
    check_plans(&index, &Oracle::new(Metric::SquaredL2, &rows, &others).with_ids(&ids), &others, 0.95);
    for plan in PLANS {
        let found = search(&index, rows.slice(0..4), 1, plan);
        assert_eq!([0, 1, 2, 3].map(|query| found.ids(query).to_vec()), extremes.map(|id| [id]));
    }
}
