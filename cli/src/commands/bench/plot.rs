//! Draws throughput against recall.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;

use super::context::Bench;
use super::point::Point;
use crate::writers;

/// Measures and reports the `batch` mode, and draws its points.
pub fn run(bench: &mut Bench, path: &Path) -> Result<()> {
    let mut points = bench.curve()?;
    points.sort_by(|a, b| a.effort().total_cmp(&b.effort()));
    let Bench { set, built, k, .. } = *bench;
    let info = built.index.info();
    let svg = draw(&points, &format!("{}, {} on {}", set.name, info.metric, info.backend), k)?;
    writers::replace(path, |file| Ok(file.write_all(svg.as_bytes())?))
}

fn draw(points: &[Point], title: &str, k: usize) -> Result<String> {
    let least_recall = points.iter().map(|point| point.recall).fold(0.95, f64::min);
    let most_qps = points.iter().map(|point| point.qps).fold(1.0, f64::max);
    let mut svg = String::new();
    {
        let page = SVGBackend::with_string(&mut svg, (720, 480)).into_drawing_area();
        page.fill(&WHITE)?;
        let mut chart = ChartBuilder::on(&page)
            .caption(title, ("sans-serif", 22))
            .margin(20)
            .x_label_area_size(45)
            .y_label_area_size(85)
            .build_cartesian_2d((least_recall - 0.01).max(0.0)..1.0, 0.0..most_qps * 1.05)?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .label_style(("sans-serif", 15))
            .x_desc(format!("recall@{k}"))
            .y_desc("queries a second")
            .y_label_formatter(&|qps| format!("{qps:.0}"))
            .draw()?;
        let line = points.iter().map(|point| (point.recall, point.qps));
        chart.draw_series(LineSeries::new(line, BLUE.filled().stroke_width(2)).point_size(3))?;
        page.present()?;
    }
    Ok(svg)
}
