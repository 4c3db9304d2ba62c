//! Events as CSV (RFC 4180), in which a spreadsheet finds no formula.

use crate::{Event, Facet};

/// The first line.
pub const HEADER: &str = "time,id,site,action,cause,status,client,country,method,host,uri,score,\
    rules,classes,targets,message,excerpt,attack_score,lifted\r\n";

/// The line for `event`.
pub fn line(event: &Event) -> String {
    let all = |facet: Facet| facet.list(event);
    let main = event.main_finding();
    let cells = [
        event.time.to_string(),
        event.id.to_string(),
        event.site.clone(),
        event.action.to_string(),
        event.cause.to_string(),
        all(Facet::Status),
        event.client.to_string(),
        all(Facet::Country),
        event.method.clone(),
        event.host.clone().unwrap_or_default(),
        event.uri.clone(),
        event.score.to_string(),
        all(Facet::Rule),
        all(Facet::Class),
        all(Facet::Target),
        event.summary().to_owned(),
        main.and_then(|it| Some(it.hits.first()?.excerpt.clone())).unwrap_or_default(),
        all(Facet::AttackScore),
        event.lifted.to_string(),
    ];
    cells.map(|it| cell(&it)).join(",") + "\r\n"
}

/// In many locales a spreadsheet starts a cell at each `;`, whatever the quotes say.
fn cell(text: &str) -> String {
    let defuse = |part: &str| {
        let start = part.trim_start_matches(|it: char| it.is_whitespace() || it == '"');
        let is_formula = start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        format!("{}{}", if is_formula { "'" } else { "" }, part.replace('"', "\"\""))
    };
    format!("\"{}\"", text.split(';').map(defuse).collect::<Vec<_>>().join(";"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::EventId;

    #[test]
    fn a_cell_stays_one_cell_of_text() {
        assert_eq!(cell(r#"a,"b"=1"#), r#""a,""b""=1""#);
        assert_eq!(cell(" =1+1;@A1;b"), r#""' =1+1;'@A1;b""#);
    }

    #[test]
    fn the_header_names_each_cell() {
        let line = line(&Event::example(EventId::new(0, 0)));
        let cells: Vec<_> = line.split("\",\"").collect();
        let names: Vec<_> = HEADER.split(',').collect();
        assert_eq!(names.len(), cells.len());
        assert_eq!((names[12], cells[12]), ("rules", "942100 949110"));
    }
}
