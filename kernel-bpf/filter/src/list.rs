//! Reads a list of addresses as people have them: from a feed, a spreadsheet or a router.
//!
//! A line has one address, prefix or range, and then any notes. It is written by hand, since no
//! library takes all of these forms.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};

use ipnet::{IpNet, ipv4_mask_to_prefix};
use weir_seclang::{decode, physical_lines};

use crate::Range;

const MOST_FAULTS_SHOWN: usize = 10;
const LONGEST_QUOTE: usize = 60;
/// How the heading of a column with prefix lengths ends.
const LENGTH_HEADINGS: [&str; 4] = ["length", "len", "mask", "bits"];
/// A prefix that is shorter, and does not start at its first address, has probably lost a digit.
const SHORTEST_LOOSE_PREFIX: u8 = 8;

/// The lines that cannot be read. It prints the first few.
#[derive(Debug, Default, Eq, PartialEq, thiserror::Error)]
pub struct Faults {
    /// Their numbers, and what is wrong with them.
    pub first: Vec<(usize, String)>,
    /// How many there are in all.
    pub count: usize,
}

impl fmt::Display for Faults {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = self.first.iter().map(|(line, problem)| format!("line {line}: {problem}"));
        let more = Some(self.count - self.first.len()).filter(|&more| more > 0);
        let all: Vec<_> = lines.chain(more.map(|more| format!("and {more} more"))).collect();
        out.write_str(&all.join("\n"))
    }
}

/// The entries of a file, in its order.
pub fn parse(file: &[u8]) -> Result<Vec<Range>, Faults> {
    let (mut entries, mut faults) = (Vec::new(), Faults::default());
    for (number, line) in physical_lines(&decode(file)) {
        let line = String::from_utf8_lossy(line);
        let line = without_comment(&line);
        let (cell, rest) = line.split_once([',', ';', '|', '\t']).unwrap_or((line, ""));
        let (cell, rest) = (words(cell), words(rest));
        let all = [&cell[..], &rest].concat();
        let Some(first) = all.first() else { continue };
        if entries.is_empty() && !is_numeric(first) && !first.contains('.') {
            check_heading(&all).unwrap_or_else(|problem| faults.add(number, problem));
            continue;
        }
        match entry(&cell, &rest) {
            Ok(range) => entries.push(range),
            Err(problem) => faults.add(number, problem),
        }
    }
    if faults.count == 0 { Ok(entries) } else { Err(faults) }
}

/// A title or the names of columns, which come before the first entry.
fn check_heading(words: &[&str]) -> Result<(), String> {
    if let Some(hidden) = words.iter().find(|it| address(it).is_ok()) {
        return Err(format!("`{}` must not stand before {hidden}", quote(words[0])));
    }
    let is_length =
        |word: &&&str| LENGTH_HEADINGS.iter().any(|it| word.to_lowercase().ends_with(it));
    words.iter().find(is_length).map_or(Ok(()), |column| {
        Err(format!("the column `{}` is not read: write prefixes as 192.0.2.0/24", quote(column)))
    })
}

fn quote(word: &str) -> String {
    word.chars().take(LONGEST_QUOTE).flat_map(char::escape_debug).collect()
}

impl Faults {
    fn add(&mut self, line: usize, problem: String) {
        self.count += 1;
        if self.first.len() < MOST_FAULTS_SHOWN {
            self.first.push((line, problem));
        }
    }
}

/// A semicolon straight after a word parts the columns of a table, so what follows is looked at.
fn without_comment(line: &str) -> &str {
    let line = line.trim_start_matches(is_blank);
    let marks = ["#", "//", " ;", "\t;"].into_iter().filter_map(|mark| line.find(mark));
    &line[..if line.starts_with(';') { 0 } else { marks.min().unwrap_or(line.len()) }]
}

fn is_blank(letter: char) -> bool {
    letter.is_whitespace() || matches!(letter, '"' | '\'' | '\u{200b}' | '\u{feff}')
}

/// Each slash and each dash is a word of its own.
fn words(line: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for mut rest in line.split(|it| is_blank(it) || matches!(it, ',' | ';' | '|')) {
        while let Some((at, mark)) = rest.match_indices(['/', '-', '–']).next() {
            words.extend([&rest[..at], if mark == "/" { "/" } else { "-" }]);
            rest = &rest[at + mark.len()..];
        }
        words.push(rest);
    }
    words.retain(|word| !word.is_empty());
    words
}

/// From the words of a line's first cell, and those of its others.
fn entry(words: &[&str], others: &[&str]) -> Result<Range, String> {
    let first = address(words.first().ok_or("the first column is empty")?)?;
    let (range, notes) = match words[1..] {
        ["/", length, ref notes @ ..] => (prefix(first, length)?, notes),
        [mask, ref notes @ ..] if mask.starts_with("255.") => (prefix(first, mask)?, notes),
        ["-", last, ref notes @ ..] if is_numeric(last) => {
            let last = address(last)?;
            let problem = || format!("{first} to {last} is no range from low to high");
            (Range::new(first, last).ok_or_else(problem)?, notes)
        }
        [mark @ ("/" | "-")] => return Err(format!("nothing follows the `{mark}`")),
        ref notes => (first.into(), notes),
    };
    match notes.iter().chain(others).find(|it| is_numeric(it) && address(it).is_ok()) {
        Some(other) => Err(format!(
            "{other} is a second address: give each its own line, or join a range with `-`"
        )),
        None => Ok(range),
    }
}

/// Whether it is meant as an address, or as a part of one.
fn is_numeric(word: &str) -> bool {
    word.starts_with(|it: char| it.is_ascii_digit()) || word.matches(':').count() > 1
}

fn address(word: &str) -> Result<IpAddr, String> {
    word.parse()
        .ok()
        .or_else(|| padded(word).map(IpAddr::from))
        .ok_or_else(|| format!("`{}` is no address, such as 192.0.2.1 or 2001:db8::1", quote(word)))
}

/// `010.000.000.001`. Any other leading zero may be meant as octal, and is refused.
fn padded(word: &str) -> Option<Ipv4Addr> {
    let is_padded = |part: &str| part.len() == 3 && part.bytes().all(|it| it.is_ascii_digit());
    let octets = word.split('.').map(|part| part.parse().ok().filter(|_| is_padded(part)));
    <[u8; 4]>::try_from(octets.collect::<Option<Vec<_>>>()?).ok().map(Into::into)
}

fn prefix(first: IpAddr, length: &str) -> Result<Range, String> {
    let mask = || ipv4_mask_to_prefix(length.parse().ok().filter(|_| first.is_ipv4())?).ok();
    let network = length.parse().ok().or_else(mask).and_then(|bits| IpNet::new(first, bits).ok());
    let most = IpNet::from(first).prefix_len();
    match network {
        None => Err(format!("`{}` is no netmask, and no length up to {most}", quote(length))),
        Some(it) if it.prefix_len() < SHORTEST_LOOSE_PREFIX && it != it.trunc() => {
            Err(format!("{it} is all of {}: write that, if it is meant", it.trunc()))
        }
        Some(it) => Ok(it.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn range(text: &str) -> Range {
        text.parse::<IpNet>().unwrap().into()
    }

    #[test]
    fn takes_the_forms_that_people_have() {
        for line in [
            "192.0.2.0/24",
            "192.0.2.77/24 ; SBL1 was 192.0.3.0/24",
            "\t192.0.2.0 / 24\u{a0}# ours",
            "192.0.2.0/255.255.255.0 // ours",
            "192.0.2.0 255.255.255.0",
            "192.0.2.0-192.0.2.255",
            "192.0.2.0 – 192.0.2.255 - a scanner",
            "192.000.002.000 - 192.000.002.255 , 000 , Some Org",
            "\"192.0.2.0/24\",\"2026-01-02 10:11:12\",7",
            "192.0.2.0/24;B\u{fffd}ro",
            "::ffff:192.0.2.0/120",
        ] {
            assert_eq!(parse(line.as_bytes()), Ok(vec![range("192.0.2.0/24")]), "{line}");
        }
    }

    #[test]
    fn only_the_first_column_is_an_entry() {
        let table = "Blocked last week\nClient IP,Path,Hits\n192.0.2.1,/,3\n192.0.2.1;-;3\n192.0.2.1\t/login";
        assert_eq!(parse(table.as_bytes()), Ok(vec![range("192.0.2.1/32"); 3]));
        for (file, problem) in [
            ("network,prefix_length\n192.0.2.0,24", "is not read"),
            ("192.0.2.0/2", "is all of 192.0.0.0/2"),
            ("192.0.2.1\nscanner", "is no address"),
            (",192.0.2.1", "first column is empty"),
        ] {
            let faults = parse(file.as_bytes()).unwrap_err().to_string();
            assert!(faults.contains(problem), "{faults}");
        }
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let clean = "sep=;\nIP Address;Note\n; feed\n\n192.0.2.1\t9\n2001:DB8::/32\n";
        let expected = Ok(vec![range("192.0.2.1/32"), range("2001:db8::/32")]);
        let wide = clean.encode_utf16().flat_map(u16::to_le_bytes);
        for file in [
            clean.trim_end().into(),
            clean.replace('\n', "\r").into(),
            format!("\u{feff}{}\x1a", clean.replace('\n', " \r\n")).into(),
            [0xff, 0xfe].into_iter().chain(wide).collect::<Vec<_>>(),
        ] {
            assert_eq!(parse(&file), expected);
        }
    }

    #[test]
    fn names_each_line_that_it_cannot_read() {
        let bad = [
            ("192.0.2.256", "is no address"),
            ("192.0.2.0/33", "no length up to 32"),
            ("192.0.2.0/255.0.255.0", "is no netmask"),
            ("192.0.2.9-192.0.2.1", "from low to high"),
            ("192.0.2.9-2001:db8::1", "from low to high"),
            ("192.0.2.1-9", "`9` is no address"),
            ("192.0.2.1;192.0.2.9", "a second address"),
            ("192.0.2.010", "is no address"),
            ("192.0.2.0/", "nothing follows"),
            ("host 192.0.2.1", "must not stand before"),
        ];
        let file = bad.map(|(line, _)| line).join("\r\n") + "\r\n192.0.2.1\r\n<html>";
        let faults = parse(file.as_bytes()).unwrap_err();
        for (((number, found), (_, expected)), line) in faults.first.iter().zip(bad).zip(1..) {
            assert!(*number == line && found.contains(expected), "{number}: {found}");
        }
        assert!(faults.to_string().ends_with("\nand 1 more"), "{faults}");
    }
}
