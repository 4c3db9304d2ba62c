//! Draws the ablation as SVG: a panel of bars for each kind of traffic, all on one linear scale.

const MARGIN: usize = 12;
const NAMES_WIDTH: usize = 104;
const PANEL_WIDTH: usize = 190;
/// The rest of a panel is for the longest bar's label.
const LONGEST_BAR: f64 = 84.0;
const TOP: usize = 56;
const LINE: usize = 24;

/// Each panel has a heading, and each stage's time in microseconds. Bars show the speed-up over the
/// first stage. The texts must hold no markup.
pub fn speed_ups(title: &str, stages: &[&str], panels: &[(String, Vec<f64>)]) -> String {
    let width = 2 * MARGIN + NAMES_WIDTH + PANEL_WIDTH * panels.len();
    let height = TOP + LINE * stages.len() + MARGIN / 2;
    let gains = panels.iter().flat_map(|(_, times)| times.iter().map(|time| times[0] / time));
    let scale = LONGEST_BAR / gains.fold(1.0, f64::max);
    let baseline = |stage: usize| TOP + LINE * stage + 12;
    let heading =
        |x, y, text: &str| format!(r#"<text x="{x}" y="{y}" font-weight="bold">{text}</text>"#);

    let mut lines = vec![
        format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" role="img" font-family="sans-serif" font-size="12" fill="#1f2328">"##
        ),
        format!("<title>{title}</title>"),
        format!(r##"<rect width="{width}" height="{height}" fill="#fff"/>"##),
        heading(MARGIN, 22, title),
    ];
    for (stage, name) in stages.iter().enumerate() {
        lines.push(format!(r#"<text x="{MARGIN}" y="{}">{name}</text>"#, baseline(stage)));
    }
    for (panel, (name, times)) in panels.iter().enumerate() {
        let x = MARGIN + NAMES_WIDTH + PANEL_WIDTH * panel;
        lines.push(heading(x, TOP - 10, name));
        for (stage, &time) in times.iter().enumerate() {
            let (gain, y) = (times[0] / time, baseline(stage));
            let length = (gain * scale).max(1.0);
            lines.push(format!(
                r##"<rect x="{x}" y="{}" width="{length:.1}" height="16" fill="#2b6cb0"/>"##,
                y - 12
            ));
            lines.push(format!(
                r##"<text x="{:.1}" y="{y}">{}× <tspan fill="#656d76">{} µs</tspan></text>"##,
                x as f64 + length + 4.0,
                rounded(gain),
                rounded(time),
            ));
        }
    }
    lines.join("\n") + "\n</svg>\n"
}

fn rounded(number: f64) -> String {
    format!("{number:.*}", usize::from(number < 10.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bars_are_in_proportion_across_panels() {
        let panels = [("a".into(), vec![400.0, 10.0]), ("b".into(), vec![100.0, 5.0])];
        let svg = speed_ups("t", &["slow", "quick"], &panels);
        let bars = svg.lines().filter(|line| line.starts_with("<rect x"));
        let lengths: Vec<_> = bars.filter_map(|bar| bar.split('"').nth(5)).collect();
        assert_eq!(lengths, ["2.1", "84.0", "2.1", "42.0"]);
        assert!(svg.contains("20× ") && svg.contains(">5.0 µs"), "{svg}");
    }
}
