//! What a blocked client gets, in a form that is safe to send.

use crate::objection::Objection;

pub const BUILT_IN_PAGE: &str = include_str!("block-page.html");
/// Clients and proxies refuse header lines much longer than this.
const MAX_LOCATION: usize = 4000;

/// The values of headers are visible ASCII, and empty where there is no such header.
#[derive(Default)]
pub struct Answer {
    /// The status of a final response.
    pub status: u16,
    pub location: String,
    pub retry_after: String,
    pub event: String,
    /// It holds nothing of the client's choosing.
    pub page: String,
}

impl Answer {
    pub fn new(objection: &Objection, page: &str) -> Self {
        let Objection { block, retry_after, event, .. } = objection;
        let status = if (200..600).contains(&block.status) { block.status } else { 403 };
        let seconds = retry_after.map(|wait| wait.as_secs_f64().ceil());
        let event = event.to_string();
        Self {
            status,
            location: visible(block.location.as_deref().unwrap_or_default()),
            retry_after: seconds.map(|seconds| seconds.to_string()).unwrap_or_default(),
            page: page.replace("{{event_id}}", &event).replace("{{status}}", &status.to_string()),
            event,
        }
    }
}

fn visible(bytes: &[u8]) -> String {
    let mut location = String::new();
    for &byte in bytes {
        match byte {
            _ if location.len() >= MAX_LOCATION => break,
            b'!'..=b'~' => location.push(byte.into()),
            _ => location += &format!("%{byte:02X}"),
        }
    }
    location
}

#[cfg(test)]
mod tests {
    use weir_engine::Block;

    use super::*;

    fn answer(status: u16, location: Option<&[u8]>) -> Answer {
        let location = location.map(<[u8]>::to_vec);
        Answer::new(&Objection::of_rules(Block { status, location }), "{{status}}")
    }

    #[test]
    fn a_location_cannot_end_its_header() {
        let answer = answer(302, Some(b"/a b\r\nSet-Cookie: x\0\xff%41"));
        assert_eq!(answer.location, "/a%20b%0D%0ASet-Cookie:%20x%00%FF%41");
    }

    #[test]
    fn a_status_that_cannot_end_a_request_becomes_403() {
        let sent = |status| answer(status, None).status;
        assert_eq!([0, 101, 200, 599, 600].map(sent), [403, 403, 200, 599, 403]);
        assert_eq!(answer(600, None).page, "403");
    }
}
