//! The chart of a comparison: a bar for each group's mean lead, and a dot for each row.

use crate::bench::{Row, mean_lead};
use std::fmt::Write;

const LEFT: f64 = 190.0;
const OCTAVE: f64 = 70.0;
/// Leads are drawn on a logarithmic scale between these powers of two, and beyond them at the edge.
const POWERS: std::ops::RangeInclusive<i32> = -3..=5;

fn x(lead: f64) -> f64 {
    LEFT + (lead.log2().clamp((*POWERS.start()).into(), (*POWERS.end()).into()) - f64::from(*POWERS.start())) * OCTAVE
}

pub fn draw(rows: &[Row]) -> String {
    let mut groups: Vec<(String, Vec<&Row>)> = Vec::new();
    for row in rows {
        let name = if matches!(row.suite, "constructs" | "kernels") {
            format!("{}: {}", row.suite, row.group())
        } else {
            row.suite.into()
        };
        match groups.iter_mut().find(|group| group.0 == name) {
            Some(group) => group.1.push(row),
            None => groups.push((name, vec![row])),
        }
    }
    let (bottom, mut shapes) = (50 + 26 * groups.len(), String::new());
    for lead in POWERS.map(|power| 2f64.powi(power)) {
        let (x, colour) = (x(lead), if lead == 1.0 { "#333" } else { "#ddd" });
        _ = writeln!(
            shapes,
            r#"<path d="M{x} 40V{bottom}" stroke="{colour}"/><text x="{x}" y="{}" text-anchor="middle">{lead}x</text>"#,
            bottom + 16
        );
    }
    for ((name, rows), y) in groups.iter().zip((58..).step_by(26)) {
        let mean = mean_lead(rows.iter().copied());
        _ = writeln!(shapes, r##"<path d="M{} {y}H{:.1}" stroke="#8dbfe0" stroke-width="18"/>"##, x(1.0), x(mean));
        _ = writeln!(
            shapes,
            r#"<text x="12" y="{0}">{name}</text><text x="180" y="{0}" text-anchor="end" font-weight="bold">{mean:.1}x</text>"#,
            y + 4
        );
        rows.iter().for_each(|row| {
            _ = write!(shapes, r##"<circle cx="{:.1}" cy="{y}" r="2.5" fill="#1b4f72"/>"##, x(row.lead))
        });
    }
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 780 {}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="#fff"/>
<text x="12" y="24" font-size="14">Lead over the fastest of libgomp, libomp and libiomp5 (bar: geometric mean; dot: one row)</text>
{shapes}
</svg>
"##,
        bottom + 28
    )
}
