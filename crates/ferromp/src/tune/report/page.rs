//! The report as one self-contained page, with plots and without scripts.

use super::text::{Block, advice, details, printable_lines};
use super::{Figure, Report, Row};
use crate::html::{self, Scripts};
use crate::profile::text::Table;
use crate::profile::wording::duration;
use crate::tune::setting::Runtime;
use html_escape::encode_text;
use std::fmt::Write;

/// The plotted area, in the units of a picture of 400 by 250.
const LEFT: f64 = 64.0;
const RIGHT: f64 = 384.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = 208.0;
/// Labels of the thread counts are at least this far apart.
const LABEL_WIDTH: f64 = 24.0;

struct Plot {
    title: &'static str,
    figure: fn(&Row) -> Option<Figure>,
    show: fn(f64) -> String,
}

const PLOTS: [Plot; 4] = [
    Plot { title: "Time", figure: |row| row.seconds, show: duration },
    Plot { title: "Speed-up", figure: |row| row.speedup, show: |value| format!("{value:.2}") },
    Plot { title: "Efficiency", figure: |row| row.efficiency, show: |value| format!("{value:.2}") },
    Plot { title: "CPU time", figure: |row| row.cpu_seconds, show: duration },
];

pub fn page(report: &Report) -> String {
    let mut page = html::head("Ferromp tuning", Scripts::None, include_str!("page.css"));
    _ = writeln!(page, "<h1>{}</h1>", encode_text(&report.job));
    page += &block(Block::Paragraph(advice(report)));
    page.extend(report.command.clone().map(Block::Quotation).map(block));
    let plots: String = PLOTS.iter().filter_map(|plot| plot.draw(&report.settings)).collect();
    if !plots.is_empty() {
        _ = writeln!(page, "<div class=plots>{plots}</div>\n{}", include_str!("key.html"));
    }
    page.extend(details(report).into_iter().map(block));
    page
}

fn block(block: Block) -> String {
    let escaped = |lines: &str| encode_text(printable_lines(lines, "").trim_end()).into_owned();
    match block {
        Block::Paragraph(words) => format!("<p>{}</p>\n", escaped(&words)),
        Block::Quotation(lines) => format!("<pre>{}</pre>\n", escaped(&lines)),
        Block::Table(Table { header, rows }) => {
            let mut table: String = header.iter().map(|cell| format!("<th>{cell}")).collect();
            for row in rows {
                table += "\n<tr>";
                table.extend(row.iter().map(|cell| format!("<td>{}", escaped(cell))));
            }
            format!("<div class=table><table><tr>{table}</table></div>\n")
        }
    }
}

/// The next number that looks round on an axis.
fn round_up(value: f64) -> f64 {
    let unit = 10f64.powf(value.log10().floor());
    [1.0, 1.5, 2.0, 3.0, 4.0, 5.0].into_iter().find(|factor| factor * unit >= value).unwrap_or(10.0) * unit
}

impl Plot {
    /// `rows` are in the order of their threads.
    fn draw(&self, rows: &[Row]) -> Option<String> {
        let sound = rows.iter().filter(|row| row.fault.is_none());
        let points: Vec<_> = sound.filter_map(|row| Some((row, (self.figure)(row)?))).collect();
        let [fewest, most] = [points.first()?, points.last()?].map(|(row, _)| f64::from(row.threads).ln());
        let x = |row: &Row| {
            let share = if most > fewest { (f64::from(row.threads).ln() - fewest) / (most - fewest) } else { 0.5 };
            LEFT + (RIGHT - LEFT) * (0.05 + 0.9 * share)
        };
        // The wide interval of a single run must not flatten the curve.
        let step = round_up(1.1 * points.iter().map(|(_, figure)| figure.value).fold(0.0, f64::max) / 4.0);
        let highest = 4.0 * step;
        let y = |value: f64| BOTTOM - (BOTTOM - TOP) * (value / highest).min(1.0);

        let mut shapes = String::new();
        for value in (0..=4).map(|steps| step * f64::from(steps)) {
            let (y, label) = (y(value), if value == 0.0 { "0".into() } else { (self.show)(value) });
            _ = write!(shapes, r#"<path class="grid" d="M{LEFT} {y:.1}H{RIGHT}"/>"#);
            _ = write!(shapes, r#"<text class="value" x="{}" y="{y:.1}">{label}</text>"#, LEFT - 6.0);
        }
        for (runtime, class) in [(Runtime::Own, "own"), (Runtime::Ferromp, "ferromp")] {
            let curve = points.iter().filter(|(row, _)| row.is_plain && row.runtime == runtime);
            let curve: String = curve.map(|(row, figure)| format!("{:.1},{:.1} ", x(row), y(figure.value))).collect();
            _ = write!(shapes, r#"<polyline class="{class}" points="{curve}"/>"#);
        }
        let mut last_label = f64::MIN;
        for &(row, Figure { value, low, high }) in &points {
            let (x, [middle, low, high]) = (x(row), [value, low, high].map(y));
            if x - last_label >= LABEL_WIDTH {
                _ = write!(shapes, r#"<text x="{x:.1}" y="{}">{}</text>"#, BOTTOM + 16.0, row.threads);
                last_label = x;
            }
            let runtime = if row.runtime == Runtime::Own { "own" } else { "ferromp" };
            let (varied, radius) = (if row.is_plain { "" } else { "varied" }, if row.is_advised { 7 } else { 3 });
            _ = write!(shapes, r#"<g class="{runtime} {varied}"><title>{}: {}</title>"#, row.label, (self.show)(value));
            _ = write!(
                shapes,
                r#"<path d="M{x:.1} {low:.1}V{high:.1}"/><circle cx="{x:.1}" cy="{middle:.1}" r="{radius}"/></g>"#
            );
        }
        _ = write!(shapes, r#"<text x="{}" y="{}">threads</text>"#, (LEFT + RIGHT) / 2.0, BOTTOM + 34.0);
        let title = self.title;
        Some(format!(
            r#"<figure><figcaption>{title}</figcaption><svg viewBox="0 0 400 250" role="img" aria-label="{title} by threads">{shapes}</svg></figure>"#
        ))
    }
}
