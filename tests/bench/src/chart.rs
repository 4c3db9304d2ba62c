//! Draws panels of bars as SVG, all on one linear scale.

const WIDTH: usize = 888;
const MARGIN: usize = 12;
/// Enough for a character of a row's name.
const CHARACTER: usize = 7;
/// What a panel keeps free for its longest bar's label.
const LABEL_WIDTH: usize = 106;
const TOP: usize = 56;
const LINE: usize = 24;

/// Its texts must hold no markup.
pub struct Chart<'a> {
    pub title: String,
    pub rows: &'a [&'a str],
    /// Each has a heading, and a bar for each row.
    pub panels: Vec<(String, Vec<Bar>)>,
}

pub struct Bar {
    pub value: f64,
    pub label: String,
    /// Follows the label, in grey.
    pub note: String,
}

impl Chart<'_> {
    pub fn svg(&self) -> String {
        let Self { title, rows, panels } = self;
        let height = TOP + LINE * rows.len() + MARGIN / 2;
        let left = MARGIN + CHARACTER * rows.iter().map(|name| name.len()).max().unwrap_or(0);
        let panel_width = (WIDTH - MARGIN - left) / panels.len();
        let values = panels.iter().flat_map(|(_, bars)| bars).map(|bar| bar.value);
        let scale = (panel_width - LABEL_WIDTH) as f64 / values.fold(0.0, f64::max);
        let baseline = |row: usize| TOP + LINE * row + 12;
        let heading =
            |x, y, text: &str| format!(r#"<text x="{x}" y="{y}" font-weight="bold">{text}</text>"#);

        let mut lines = vec![
            format!(
                r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" role="img" font-family="sans-serif" font-size="12" fill="#1f2328">"##
            ),
            format!("<title>{title}</title>"),
            format!(r##"<rect width="{WIDTH}" height="{height}" fill="#fff"/>"##),
            heading(MARGIN, 22, title),
        ];
        for (row, name) in rows.iter().enumerate() {
            lines.push(format!(r#"<text x="{MARGIN}" y="{}">{name}</text>"#, baseline(row)));
        }
        for (panel, (name, bars)) in panels.iter().enumerate() {
            let x = left + panel_width * panel;
            lines.push(heading(x, TOP - 10, name));
            for (row, Bar { value, label, note }) in bars.iter().enumerate() {
                let (length, y) = ((value * scale).max(1.0), baseline(row));
                lines.push(format!(
                    r##"<rect x="{x}" y="{}" width="{length:.1}" height="16" fill="#2b6cb0"/>"##,
                    y - 12
                ));
                lines.push(format!(
                    r##"<text x="{:.1}" y="{y}">{label} <tspan fill="#656d76">{note}</tspan></text>"##,
                    x as f64 + length + 4.0,
                ));
            }
        }
        lines.join("\n") + "\n</svg>\n"
    }
}

/// With a decimal only below ten.
pub fn rounded(number: f64) -> String {
    format!("{number:.*}", usize::from(number < 10.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bars_are_in_proportion_across_panels() {
        let bar = |value| Bar { value, label: rounded(value), note: String::new() };
        let panel = |values: [f64; 2]| (String::new(), values.map(bar).into());
        let panels = vec![panel([4.0, 40.0]), panel([10.0, 20.0])];
        let svg = Chart { title: String::new(), rows: &["slow", "fast"], panels }.svg();
        let bars = svg.lines().filter(|line| line.starts_with("<rect x"));
        let lengths: Vec<_> = bars.filter_map(|bar| bar.split('"').nth(5)).collect();
        assert_eq!(lengths, ["31.2", "312.0", "78.0", "156.0"]);
        assert!(svg.contains(">4.0 ") && svg.contains(">20 "), "{svg}");
    }
}
