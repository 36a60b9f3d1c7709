//! Says whether a device works, and if not, why and what to do.

use super::handle::Index;
use super::search_options::SearchOptions;
use crate::cuda;
use crate::types::{
    Advice, Backend, BuildOptions, Device, Diagnosis, Error, ErrorKind, Metric, Plan, Problem, Result, Stack,
    Status, Vectors,
};

/// Examines `device` by building a small index on it and checking the answers of both plans.
/// [`Device::Auto`] means the first GPU.
///
/// ```
/// let diagnosis = warpwalk::doctor(warpwalk::Device::Auto);
/// if let Some(problem) = &diagnosis.problem {
///     eprintln!("the GPU is {}: {}", diagnosis.status, problem.cause);
/// }
/// ```
pub fn doctor(device: Device) -> Diagnosis {
    let (device, backend) = match device {
        Device::Cpu => (device, Backend::Cpu),
        Device::Auto => (Device::Cuda(0), Backend::Cuda(0)),
        Device::Cuda(ordinal) => (device, Backend::Cuda(ordinal)),
    };
    let problem = probe(device).err().map(|error| {
        let (cause, remedy) = cuda::cause_and_remedy(&error);
        Problem { cause, remedy: remedy.to_owned(), error }
    });
    let status = match problem.as_ref().map(|problem| problem.error.kind()) {
        None => Status::Working,
        Some(ErrorKind::NoDevice) => Status::Absent,
        Some(ErrorKind::DriverMismatch) => Status::Mismatched,
        Some(_) => Status::Unavailable,
    };
    let stack = match backend {
        Backend::Cpu => Stack::default(),
        Backend::Cuda(ordinal) => cuda::describe(ordinal),
    };
    Diagnosis { status, backend, problem, version: env!("CARGO_PKG_VERSION"), stack }
}

fn probe(device: Device) -> Result<()> {
    const SIDE: u64 = 8;
    const ROWS: u64 = SIDE.pow(3);
    // A query lies 1/8, 2/8 and 3/8 beyond a point of a cubic grid, so its nearest rows are known, and
    // every distance is exact in `f32`.
    const OFFSET: [f32; 3] = [0.125, 0.25, 0.375];
    const NEAREST: [(u64, f32); 3] = [(0, 14.0 / 64.0), (1, 30.0 / 64.0), (SIDE, 46.0 / 64.0)];
    let point = |id: u64| [id / SIDE / SIDE, id / SIDE % SIDE, id % SIDE].map(|x| x as f32);
    let corners: Vec<u64> = (0..SIDE - 1).map(|step| step * (SIDE * SIDE + SIDE + 1)).collect();
    let beyond = |&id: &u64| std::array::from_fn::<_, 3, _>(|axis| point(id)[axis] + OFFSET[axis]);
    let rows: Vec<f32> = (0..ROWS).flat_map(point).collect();
    let queries: Vec<f32> = corners.iter().flat_map(beyond).collect();

    let index = Index::build(Vectors::new(&rows, 3)?, &BuildOptions::new(Metric::SquaredL2).device(device))?;
    for plan in [Plan::Exact, Plan::Graph] {
        let found =
            index.search(Vectors::new(&queries, 3)?, &SearchOptions::new(NEAREST.len()).plan(plan))?;
        for (query, corner) in corners.iter().enumerate() {
            let expected = NEAREST.map(|(step, distance)| (corner + step, distance));
            let ids = found.ids(query).iter().copied();
            let distances = found.distances(query).iter().copied();
            let hits: Vec<_> = ids.zip(distances).collect();
            if hits != expected {
                let message = format!("a test search by the {plan} plan gave {hits:?}, not {expected:?}");
                return Err(Error::new(ErrorKind::DeviceUnavailable, Advice::RetireDevice, message));
            }
        }
    }
    Ok(())
}
