//! An event as an RFC 5424 message.

use serde_json::json;
use weir_config::SyslogFormat;

use super::cef;
use crate::facet::cut;
use crate::{Action, Event};

const LOCAL0: u8 = 16;
const WARNING: u8 = 4;
const NOTICE: u8 = 5;

/// It has at most `longest` bytes.
pub fn message(event: &Event, format: SyslogFormat, host_name: &str, longest: usize) -> String {
    let priority = LOCAL0 * 8 + if event.action == Action::Logged { NOTICE } else { WARNING };
    let head = format!("<{priority}>1 {:.3} {host_name} weir - {} - ", event.time, event.action);
    let room = longest - head.len();
    head + &match format {
        SyslogFormat::Json => json(event, room),
        SyslogFormat::Cef => cut(&cef::of(event), room).to_owned(),
    }
}

/// A collector would cut a long message, and leave no JSON. So the event is shortened instead.
fn json(event: &Event, room: usize) -> String {
    let (mut text, mut event, mut most) = (json!(event).to_string(), event.clone(), 1024);
    while text.len() > room && most > 0 {
        most /= 2;
        shorten(&mut event, most);
        let mut value = json!(event);
        value["shortened"] = true.into();
        text = value.to_string();
    }
    text
}

/// Leaves each text `most` bytes, and each list a number of items in proportion.
fn shorten(event: &mut Event, most: usize) {
    let mut texts = vec![&mut event.method, &mut event.path, &mut event.uri, &mut event.version];
    texts.extend(&mut event.host);
    event.headers.truncate(most / 16);
    texts.extend(event.headers.iter_mut().flat_map(|it| [&mut it.name, &mut it.value]));
    event.matches.truncate(most / 4);
    for matched in &mut event.matches {
        matched.tags.truncate(most / 128);
        matched.hits.truncate(most.div_ceil(128));
        texts.push(&mut matched.message);
        for hit in &mut matched.hits {
            hit.span.take_if(|_| hit.excerpt.len() > most);
            texts.extend([&mut hit.target, &mut hit.excerpt]);
        }
    }
    texts.into_iter().for_each(|text| text.truncate(cut(text, most).len()));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::EventId;

    #[test]
    fn a_long_event_is_shortened_and_stays_json() {
        let read = |event: &Event| {
            let message = message(event, SyslogFormat::Json, "box", 8000);
            assert!(message.len() <= 8000);
            let head = "<132>1 1970-01-01T00:00:01.000Z box weir - blocked - ";
            serde_json::from_str::<Event>(message.strip_prefix(head).unwrap()).unwrap()
        };
        let mut event = Event::example(EventId::new(1000, 1));
        assert_eq!(read(&event), event);

        event.uri = "é\"".repeat(9000);
        event.matches = vec![event.matches[0].clone(); 100];
        let short = read(&event);
        assert_eq!((short.id, short.matches[0].rule), (event.id, Some(942100)));
    }
}
