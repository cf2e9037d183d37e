//! The chart: a bar for our ratio to the best other framework in each workload and runtime.
//!
//! The line across the end of a bar runs between the quartiles of the rounds.

use plotters::{
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};

use super::{FRAMEWORKS, best_peer, find};
use crate::{
    figure::Figure,
    frameworks::{Framework, Ours},
    run::Result,
    stage::Threads,
    statistics::Quartiles,
};

const WIDTH: u32 = 900;
const ROW_HEIGHT: u32 = 20;
const NAMES_WIDTH: u32 = 250;
const RATIOS_WIDTH: u32 = 170;
/// The axis runs this many doublings each way from a tie. A longer bar stops at its end.
const DOUBLINGS: f64 = 3.0;
const WIN: RGBColor = RGBColor(0, 114, 178);
const LOSS: RGBColor = RGBColor(213, 94, 0);

struct Bar<'a> {
    name: String,
    peer: &'a str,
    ratio: Quartiles,
}

/// An SVG image, or `None` if no workload ran on both ours and another framework.
pub(super) fn render(figures: &[Figure]) -> Result<Option<String>> {
    let bars = bars(figures);
    if bars.is_empty() {
        return Ok(None);
    }
    let mut svg = String::new();
    draw(&bars, &mut svg)?;
    Ok(Some(svg))
}

fn bars(figures: &[Figure]) -> Vec<Bar<'_>> {
    let bar = |ours: &Figure| {
        let cell = &ours.cell;
        let peers =
            FRAMEWORKS.iter().filter_map(|it| find(figures, &cell.workload, cell.threads, it));
        let (peer, ratio) = best_peer(ours, peers)?;
        let name = format!("{}, {}", cell.workload, cell.threads);
        ratio.median.is_finite().then_some(Bar { name, peer, ratio })
    };
    let mut ours: Vec<_> = figures.iter().filter(|it| it.cell.contender == Ours::NAME).collect();
    ours.sort_by_key(|Figure { cell, .. }| {
        let first = figures.iter().position(|it| it.cell.workload == cell.workload);
        (first, cell.threads == Threads::Two)
    });
    ours.into_iter().filter_map(bar).collect()
}

fn draw(bars: &[Bar<'_>], svg: &mut String) -> Result {
    let height = 90 + ROW_HEIGHT * bars.len() as u32;
    let image = SVGBackend::with_string(svg, (WIDTH, height)).into_drawing_area();
    image.fill(&WHITE)?;
    let font = |size: u32| TextStyle::from(("sans-serif", size).into_font());
    let title = "The best other framework's cost divided by ours: above 1 we win";
    image.draw_text(
        title,
        &font(20).pos(Pos::new(HPos::Center, VPos::Center)),
        (WIDTH as i32 / 2, 22),
    )?;

    let rows = bars.len() as f64;
    let mut chart = ChartBuilder::on(&image)
        .margin_top(45)
        .margin_left(NAMES_WIDTH)
        .margin_right(RATIOS_WIDTH)
        .x_label_area_size(45)
        .build_cartesian_2d(-DOUBLINGS..DOUBLINGS, 0.0..rows)?;
    chart
        .configure_mesh()
        .disable_y_mesh()
        .max_light_lines(0)
        .x_labels(2 * DOUBLINGS as usize + 1)
        .x_label_formatter(&|doublings| format!("{}×", doublings.exp2()))
        .label_style(font(15))
        .draw()?;

    for (row, Bar { name, peer, ratio }) in bars.iter().enumerate() {
        let middle = rows - row as f64 - 0.5;
        let [lower, end, upper] = [ratio.lower, ratio.median, ratio.upper]
            .map(|it| it.log2().clamp(-DOUBLINGS, DOUBLINGS));
        let color = if ratio.median >= 1.0 { WIN } else { LOSS };
        let corners = [(0.0, middle - 0.35), (end, middle + 0.35)];
        chart.plotting_area().draw(&Rectangle::new(corners, color.filled()))?;
        chart.plotting_area().draw(&PathElement::new([(lower, middle), (upper, middle)], BLACK))?;

        let (left, y) = chart.backend_coord(&(-DOUBLINGS, middle));
        let (right, _) = chart.backend_coord(&(DOUBLINGS, middle));
        let label = |side| font(15).pos(Pos::new(side, VPos::Center));
        image.draw_text(name, &label(HPos::Right), (left - 8, y))?;
        image.draw_text(
            &format!("{:.2}× {peer}", ratio.median),
            &label(HPos::Left),
            (right + 8, y),
        )?;
    }
    chart.plotting_area().draw(&PathElement::new([(0.0, 0.0), (0.0, rows)], BLACK))?;
    Ok(image.present()?)
}

#[cfg(test)]
mod tests {
    use super::{super::fixtures::*, render};
    use crate::figure::Cost::*;

    #[test]
    fn a_loss_is_drawn_against_the_best_framework() {
        let figures = on_one_thread(&[
            ("ask", "ours", NanosPerOperation(20.0)),
            ("ask", "actix", NanosPerOperation(50.0)),
            ("ask", "xtra", NanosPerOperation(10.0)),
            ("ask", "ractor", TooLarge),
            ("ask", "loop", NanosPerOperation(1.0)),
        ]);
        let svg = render(&figures).unwrap().unwrap();
        assert!(svg.contains("ask, 1-thread") && svg.contains("0.50× xtra"), "{svg}");
    }

    #[test]
    fn a_bar_for_two_workers_is_not_drawn_against_a_one_thread_figure() {
        let svg = render(&ring()).unwrap().unwrap();
        assert!(svg.contains("2.00× xtra") && !svg.contains("actix"), "{svg}");
    }

    #[test]
    fn there_is_no_chart_without_another_framework() {
        let figures = on_one_thread(&[("ask", "ours", NanosPerOperation(20.0))]);
        assert_eq!(render(&figures).unwrap(), None);
    }
}
