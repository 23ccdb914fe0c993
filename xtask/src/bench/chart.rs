//! The chart of a comparison: a bar for each group's mean lead, and a dot for each row.

use super::statistics::geometric_mean;
use std::fmt::Write;

const LEFT: f64 = 190.0;
const OCTAVE: f64 = 70.0;
/// Leads are drawn on a logarithmic scale between these powers of two, and beyond them at the edge.
const POWERS: std::ops::RangeInclusive<i32> = -3..=5;

fn x(lead: f64) -> f64 {
    LEFT + (lead.log2().clamp((*POWERS.start()).into(), (*POWERS.end()).into()) - f64::from(*POWERS.start())) * OCTAVE
}

/// Draws the lead of each row, which comes with the name of its group.
pub fn draw(rows: impl Iterator<Item = (String, f64)>) -> String {
    let mut groups: Vec<(String, Vec<f64>)> = Vec::new();
    for (name, lead) in rows {
        match groups.iter_mut().find(|group| group.0 == name) {
            Some(group) => group.1.push(lead),
            None => groups.push((name, vec![lead])),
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
    for ((name, leads), y) in groups.iter().zip((58..).step_by(26)) {
        let mean = geometric_mean(leads.iter().copied());
        _ = writeln!(shapes, r##"<path d="M{} {y}H{:.1}" stroke="#8dbfe0" stroke-width="18"/>"##, x(1.0), x(mean));
        _ = writeln!(
            shapes,
            r#"<text x="12" y="{0}">{name}</text><text x="180" y="{0}" text-anchor="end" font-weight="bold">{mean:.1}x</text>"#,
            y + 4
        );
        leads
            .iter()
            .for_each(|&lead| _ = write!(shapes, r##"<circle cx="{:.1}" cy="{y}" r="2.5" fill="#1b4f72"/>"##, x(lead)));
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
