//! Shows the API's answers: as they are for scripts, and as text and tables for people.

use std::io::{self, Write};
use std::time::Duration;

use comfy_table::{Table, presets};
use indicatif::{ProgressBar, ProgressStyle};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints `answer`, or what `describe` makes of it. Its warnings go to standard error.
    pub fn show(
        self,
        answer: &Value,
        describe: impl FnOnce(&Value) -> String,
    ) -> anyhow::Result<()> {
        if self.json {
            return print(&serde_json::to_string_pretty(answer)?);
        }
        items(&answer["warnings"]).for_each(|it| eprintln!("weir: warning: {}", cell(it)));
        print(&describe(answer))
    }
}

/// With one line end.
pub fn print(text: &str) -> anyhow::Result<()> {
    Ok(writeln!(io::stdout(), "{}", text.trim_end())?)
}

/// Does `work`, and meanwhile shows on a terminal that it goes on.
pub fn during<T>(what: &'static str, work: impl FnOnce() -> T) -> T {
    let style =
        ProgressStyle::with_template("{spinner} {msg} {elapsed}").expect("it is well formed");
    let spinner = ProgressBar::new_spinner().with_style(style).with_message(what);
    spinner.enable_steady_tick(Duration::from_millis(100));
    let result = work();
    spinner.finish_and_clear();
    result
}

/// Those of a list; none for anything else.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Those of an object, with their names.
pub fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// A value on one line. No text in it can steer the terminal.
pub fn cell(value: &Value) -> String {
    match value {
        Value::Null => "-".to_owned(),
        Value::Bool(true) => "yes".to_owned(),
        Value::Bool(false) => "no".to_owned(),
        Value::String(text) => weir_mask::visible(text.as_bytes()),
        Value::Array(list) if list.is_empty() => "-".to_owned(),
        Value::Array(list) => list.iter().map(cell).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

/// In this machine's time zone.
pub fn time(value: &Value) -> String {
    let time = value.as_str().and_then(|text| text.parse::<Timestamp>().ok());
    time.map_or(cell(value), |it| {
        it.to_zoned_datetime(TimeZone::system()).strftime("%F %T").to_string()
    })
}

/// Rows under their `titles`; or `empty`, which says what to do about that.
pub fn table<const N: usize>(
    titles: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
    empty: &str,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(titles).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    if table.is_empty() { empty.to_owned() } else { table.trim_fmt() }
}
