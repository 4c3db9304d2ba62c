//! Long English, as a form's field and as a page. It is the licences that every Debian has, with
//! their paragraphs shuffled so that no text comes twice.

use std::path::Path;

use anyhow::Context;
use fastrand::Rng;
use weir_replay::{Message, Record, RecordedResponse};

use crate::traffic;

pub const SIZE: usize = 100_000;
const FOLDER: &str = "/usr/share/common-licenses";
const LICENCES: [&str; 6] = ["Apache-2.0", "Artistic", "GFDL-1.3", "GPL-3", "LGPL-2.1", "MPL-1.1"];

const PAGE_START: &str = r#"<!DOCTYPE html>
<html lang="en">
<head>
  <meta charset="utf-8">
  <meta name="viewport" content="width=device-width, initial-scale=1">
  <title>Terms and conditions</title>
  <link rel="stylesheet" href="/static/site.css">
  <script src="/static/site.js" defer></script>
  <script>window.settings = {"currency": "EUR", "consent": false};</script>
</head>
<body>
<nav><ul><li><a href="/">Home</a></li><li><a href="/cart">Cart</a></li></ul></nav>
<form action="/search" method="get"><input type="search" name="q" placeholder="Search"></form>
<main>
"#;

pub struct English {
    paragraphs: Vec<String>,
    rng: Rng,
}

impl English {
    pub fn read() -> anyhow::Result<Self> {
        let mut paragraphs = Vec::new();
        for file in LICENCES.map(|name| Path::new(FOLDER).join(name)) {
            let text = std::fs::read_to_string(&file);
            let text = text.with_context(|| format!("cannot read {}", file.display()))?;
            let unwrapped = |lines: &str| Vec::from_iter(lines.split_whitespace()).join(" ");
            paragraphs.extend(text.split("\n\n").map(unwrapped).filter(|it| !it.is_empty()));
        }
        Ok(Self { paragraphs, rng: Rng::with_seed(1) })
    }

    /// Plain paragraphs.
    pub fn prose(&mut self) -> String {
        self.text(|_, paragraph| format!("{paragraph}\r\n\r\n"))
    }

    /// A form with them in one field.
    pub fn form(&mut self) -> anyhow::Result<Record> {
        let text = self.prose();
        let body =
            form_urlencoded::Serializer::new(String::new()).append_pair("text", &text).finish();
        traffic::post("application/x-www-form-urlencoded", body.into_bytes())
    }

    /// A small request, and a page in response that ends in `footer`.
    pub fn page(&mut self, footer: &str) -> anyhow::Result<Record> {
        let main = self.text(section);
        let body =
            format!("{PAGE_START}{main}</main>\n<footer>{footer}</footer>\n</body>\n</html>\n");
        let headers = vec![
            ("Content-Type".into(), "text/html; charset=utf-8".into()),
            ("Content-Length".into(), body.len().to_string()),
        ];
        let message = Message { headers, body: body.into_bytes() };
        Ok(Record { response: Some(RecordedResponse { status: 200, message }), ..traffic::get()? })
    }

    /// Paragraphs in a new order, each as `dress` makes it of its number and text, up to [`SIZE`].
    fn text(&mut self, dress: impl Fn(usize, &str) -> String) -> String {
        self.rng.shuffle(&mut self.paragraphs);
        let mut text = String::new();
        for (number, paragraph) in self.paragraphs.iter().cycle().enumerate() {
            if text.len() >= SIZE {
                break;
            }
            text += &dress(number, paragraph);
        }
        text
    }
}

fn section(number: usize, paragraph: &str) -> String {
    let text = paragraph.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    format!(
        r#"<section id="clause-{number}" class="clause card">
  <h2><img src="/static/icons/{number}.svg" alt="" width="16" height="16"> Clause {number}</h2>
  <p>{text}</p>
  <a class="button" href="/feedback?clause={number}&amp;lang=en" rel="nofollow">Ask about this</a>
</section>
"#
    )
}
