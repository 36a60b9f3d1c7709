//! Saving and loading, within a back end and across them.

use std::fs;

use warpwalk::{BuildOptions, Device, ElementType, Index, LoadOptions, Metric, Plan, SearchOptions, Vectors};

use crate::support::data::{Data, ELEMENTS};
use crate::support::devices::{self, Suite};
use crate::support::oracle::{METRICS, Oracle};
use crate::{PLANS, build, check_plans, search};

pub fn add(suite: &mut Suite) {
    cases!(
        suite,
        the_same_seed_gives_the_same_file,
        a_loaded_index_answers_as_the_built_one,
        an_index_moves_to_and_from_the_host,
        settings_survive,
        an_empty_index_survives,
        every_version_loads,
        golden_bits_and_bf16_load,
    );
}

pub fn saved(index: &Index) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    index.save(folder.path().join("index")).unwrap();
    fs::read(folder.path().join("index")).unwrap()
}

fn loaded(bytes: &[u8], options: &LoadOptions) -> Index {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    Index::load(&file, options).unwrap()
}

pub fn reloaded(index: &Index, device: Device) -> Index {
    loaded(&saved(index), &on(device))
}

fn on(device: Device) -> LoadOptions {
    LoadOptions::new().device(device)
}

fn the_same_seed_gives_the_same_file(device: Device) {
    let rows = Data::embedded(3000, 16, 22);
    let options = BuildOptions::default().device(device).seed(7);
    let [first, second] = [false, true]
        .map(|keep| saved(&Index::build(rows.vectors(), &options.clone().keep_host_copy(keep)).unwrap()));
    assert!(first == second, "the files differ");
}

fn a_loaded_index_answers_as_the_built_one(device: Device) {
    // More rows than a GPU samples to fit its codes, and a walk so short that other codes would show.
    let (rows, queries) = Data::normal(740, 33, 23).split(40);
    let hasty = SearchOptions::new(10).plan(Plan::Graph).effort(0.01);
    let built = build(device, Metric::SquaredL2, &rows);
    let file = saved(&built);
    for keep in [false, true] {
        let index = loaded(&file, &on(device).keep_host_copy(keep));
        for plan in PLANS {
            assert_eq!(
                search(&index, queries.vectors(), 10, plan),
                search(&built, queries.vectors(), 10, plan)
            );
        }
        assert_eq!(
            index.search(queries.vectors(), &hasty).unwrap(),
            built.search(queries.vectors(), &hasty).unwrap()
        );
        assert!(saved(&index) == file, "a load and a save changed the file");
    }
}

fn an_index_moves_to_and_from_the_host(device: Device) {
    let (rows, queries) = Data::embedded(310, 19, 24).split(10);
    let ids: Vec<u64> = (0..300).map(|row| u64::MAX - 3 * row).collect();
    for (element, metric) in ELEMENTS.into_iter().zip(METRICS.into_iter().cycle()) {
        let rows = rows.stored_as(element);
        let queries = queries.stored_as(element);
        let oracle = Oracle::new(metric, &rows, &queries).with_ids(&ids);
        for (from, to) in [(device, Device::Cpu), (Device::Cpu, device)] {
            let built = Index::build_with_ids(&ids, rows.vectors(), &BuildOptions::new(metric).device(from));
            let index = loaded(&saved(&built.unwrap()), &on(to));
            assert_eq!(index.info().backend, devices::backend(to));
            check_plans(&index, &oracle, &queries, 0.95);
        }
    }
}

fn settings_survive(device: Device) {
    let rows = Data::normal(20, 5, 25).stored_as(ElementType::F16);
    for metric in METRICS {
        let options = BuildOptions::new(metric).device(device).seed(u64::MAX - 1);
        let built = Index::build(rows.vectors(), &options).unwrap();
        let info = loaded(&saved(&built), &on(device)).info();
        assert_eq!((info.metric, info.seed, info.element), (metric, u64::MAX - 1, ElementType::F16));
        assert_eq!(info, built.info());
        assert_eq!(loaded(&saved(&built), &on(Device::Cpu)).info().built_on, devices::backend(device));
    }
}

fn an_empty_index_survives(device: Device) {
    let built = build(device, Metric::Cosine, &Data::new(Vec::new(), 3));
    let index = loaded(&saved(&built), &on(device));
    assert_eq!(index.info(), built.info());
    let found = index.search(Data::normal(1, 3, 26).vectors(), &SearchOptions::new(5)).unwrap();
    assert_eq!(found.ids(0), []);
}

fn every_version_loads(device: Device) {
    check_golden(&loaded(include_bytes!("../golden/v1.warpwalk"), &on(device)));
    check_golden(&loaded(include_bytes!("../golden/v2.warpwalk"), &on(device)));
}

/// Each has eight rows under the ids `10 + i`: the bytes `[2^i, 3 i]`, and the values `[2^40 i, -i / 2]`.
fn golden_bits_and_bf16_load(device: Device) {
    let bits = loaded(include_bytes!("../golden/v2_bits.warpwalk"), &on(device));
    assert_eq!(
        (bits.info().metric, bits.get(&[17]).unwrap()),
        (Metric::Hamming, vec![Some(vec![128.0, 21.0])])
    );
    let halves = loaded(include_bytes!("../golden/v2_bf16.warpwalk"), &on(device));
    assert_eq!(halves.info().element, ElementType::Bf16);
    for plan in PLANS {
        let found = search(&bits, Vectors::new(&[8u8, 8], 2).unwrap(), 1, plan);
        assert_eq!((found.ids(0), found.distances(0)), (&[13][..], &[1.0][..]));
        let found = search(&halves, Vectors::new(&[3.0 * 2f32.powi(40), 0.0], 2).unwrap(), 1, plan);
        assert_eq!((found.ids(0), found.distances(0)), (&[13][..], &[2.25][..]));
    }
}

/// It holds the 40 rows `[i, i % 7, -i / 2]` under the ids `1000 + 3 i`.
fn check_golden(index: &Index) {
    let info = index.info();
    assert_eq!((info.len, info.dim, info.element), (40, 3, ElementType::F32));
    assert_eq!((info.metric, info.seed, info.effort, info.degree), (Metric::SquaredL2, 42, 1.0, 32));
    let queries = Vectors::new(&[10.0f32, 3.5, -5.0, 40.0, 0.0, -20.0], 3).unwrap();
    for plan in PLANS {
        let found = search(index, queries, 3, plan);
        assert_eq!((found.ids(0), found.distances(0)), (&[1030, 1033, 1027][..], &[0.25, 1.5, 3.5][..]));
        assert_eq!((found.ids(1), found.distances(1)), (&[1114, 1111, 1117][..], &[14.0, 15.25, 17.25][..]));
    }
}
