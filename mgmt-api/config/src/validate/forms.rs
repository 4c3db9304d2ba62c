//! The forms that texts must have.
//!
//! A text that goes into `nginx.conf` or SecLang has one that leaves out all that is special there.

use std::net::{Ipv4Addr, Ipv6Addr};

use x509_parser::pem::Pem;

/// ISO 3166-1, and the codes that databases add: Kosovo, and Europe and Asia-Pacific as wholes.
const COUNTRIES: &str = "\
    AD AE AF AG AI AL AM AO AQ AR AS AT AU AW AX AZ BA BB BD BE BF BG BH BI BJ BL BM BN BO BQ BR \
    BS BT BV BW BY BZ CA CC CD CF CG CH CI CK CL CM CN CO CR CU CV CW CX CY CZ DE DJ DK DM DO DZ \
    EC EE EG EH ER ES ET FI FJ FK FM FO FR GA GB GD GE GF GG GH GI GL GM GN GP GQ GR GS GT GU GW \
    GY HK HM HN HR HT HU ID IE IL IM IN IO IQ IR IS IT JE JM JO JP KE KG KH KI KM KN KP KR KW KY \
    KZ LA LB LC LI LK LR LS LT LU LV LY MA MC MD ME MF MG MH MK ML MM MN MO MP MQ MR MS MT MU MV \
    MW MX MY MZ NA NC NE NF NG NI NL NO NP NR NU NZ OM PA PE PF PG PH PK PL PM PN PR PS PT PW PY \
    QA RE RO RS RU RW SA SB SC SD SE SG SH SI SJ SK SL SM SN SO SR SS ST SV SX SY SZ TC TD TF TG \
    TH TJ TK TL TM TN TO TR TT TV TW TZ UA UG UM US UY UZ VA VC VE VG VI VN VU WF WS YE YT ZA ZM \
    ZW XK EU AP";

fn expect(holds: bool, text: &str, what: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(format!("`{}` is no {what}", text.escape_debug())) }
}

/// Whether it has from 1 to `most` characters, each an ASCII letter, a digit or one of `marks`.
fn is_word(text: &str, marks: &str, most: usize) -> bool {
    (1..=most).contains(&text.len())
        && text.chars().all(|it| it.is_ascii_alphanumeric() || marks.contains(it))
}

/// Of a site, a policy or a file.
pub fn name(text: &str) -> Result<(), String> {
    let holds = is_word(text, "._-", 64) && !text.starts_with(['.', '-']);
    expect(
        holds,
        text,
        "name: start with a letter or digit, then use also `.`, `_` and `-`, up to 64",
    )
}

/// Of a stored thing. Whether there is one of that name shows later.
pub fn reference(text: &str) -> Result<(), String> {
    if text.is_empty() { Err("the name is empty".to_owned()) } else { Ok(()) }
}

pub fn domain(text: &str) -> Result<(), String> {
    if !text.is_ascii() {
        return expect(false, text, "host name in ASCII: write it in Punycode, with `xn--`");
    }
    let holds = text.len() <= 253 && text.split('.').all(|label| is_word(label, "-_", 63));
    expect(holds, text, "host name, such as shop.example, without a scheme, port or final dot")
}

pub fn is_address(host: &str) -> bool {
    let bracketed = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    bracketed.map_or(host.parse::<Ipv4Addr>().is_ok(), |it| it.parse::<Ipv6Addr>().is_ok())
}

/// A name or an address, as in a URL.
pub fn host(text: &str) -> Result<(), String> {
    if is_address(text) { Ok(()) } else { domain(text) }
}

pub fn host_pattern(text: &str) -> Result<(), String> {
    match text.strip_prefix("*.").unwrap_or(text) {
        rest if rest.contains('*') => Err(format!(
            "`{text}`: a `*` can only be the first label, as in *.shop.example; \
             a site without hosts takes any name"
        )),
        rest if rest == text => host(text),
        rest => domain(rest),
    }
}

pub fn host_and_port(text: &str) -> Result<(), String> {
    let holds = text.rsplit_once(':').is_some_and(|(name, port)| {
        host(name).is_ok() && is_word(port, "", 5) && port.parse().is_ok_and(|port: u16| port > 0)
    });
    expect(holds, text, "host and port, such as logs.example:514 or [2001:db8::1]:514")
}

/// nginx takes no other characters in one.
pub fn method(text: &str) -> Result<(), String> {
    let is_allowed = |it: char| it.is_ascii_uppercase() || "_-".contains(it);
    let holds = (1..=32).contains(&text.len()) && text.chars().all(is_allowed);
    expect(holds, text, "method in capitals, such as PUT")
}

pub fn content_type(text: &str) -> Result<(), String> {
    let holds = text.split_once('/').is_some_and(|(kind, subtype)| {
        let named = subtype.strip_prefix("*+").unwrap_or(subtype);
        is_word(kind, "._-", 127) && (subtype == "*" || is_word(named, "._+-", 127))
    });
    let what = "content type without parameters, such as text/csv, image/* or application/*+json";
    expect(holds, text, what)
}

pub fn country(text: &str) -> Result<(), String> {
    let holds = COUNTRIES.split(' ').any(|code| code.eq_ignore_ascii_case(text));
    expect(holds, text, "two-letter code of ISO 3166, such as GB")
}

pub fn stack_tag(text: &str) -> Result<(), String> {
    let rest = text.strip_prefix("language-").or(text.strip_prefix("platform-"));
    let holds = rest.is_some_and(|rest| is_word(rest, "._-", 64));
    expect(holds, text, "language- or platform- tag, such as language-php")
}

pub fn static_path(text: &str) -> Result<(), String> {
    let holds = text.starts_with('/') && is_word(text, "/._~@-", 1024);
    expect(holds, text, "plain path, such as /static/")
}

/// It is compared with a request's path after decoding and normalising.
pub fn path_pattern(text: &str) -> Result<(), String> {
    let path = text.strip_suffix('*').unwrap_or(text);
    let holds = path.starts_with('/')
        && !path.contains(|it: char| it.is_control() || "*?#".contains(it))
        && !["//", "/./", "/../"].iter().any(|it| path.contains(it));
    expect(holds, text, "path without a query, such as /login, or start of one, such as /api/*")
}

pub fn https_url(text: &str) -> Result<(), String> {
    let is_https = |url: http::Uri| {
        url.scheme_str() == Some("https") && url.host().is_some_and(|it| host(it).is_ok())
    };
    expect(text.parse().is_ok_and(is_https), text, "URL that starts with https://")
}

pub fn mail_address(text: &str) -> Result<(), String> {
    let holds = text.split_once('@').is_some_and(|(user, rest)| {
        is_word(user, ".!#$%&'*+/=^_`{|}~-", 64) && domain(rest).is_ok()
    });
    expect(holds, text, "e-mail address, such as admin@shop.example")
}

pub fn part_of_name(text: &str) -> Result<(), String> {
    let holds = !text.is_empty() && text.trim() == text;
    expect(holds, text, "part of a name: it is empty, or has blanks around it")
}

/// It does not quote the text, which might be a secret.
pub fn certificates(text: &str) -> Result<(), String> {
    if text.contains("PRIVATE KEY") {
        return Err("it holds a private key, which every viewer could read".to_owned());
    }
    let is_certificate = |pem: &Pem| pem.label == "CERTIFICATE" && pem.parse_x509().is_ok();
    let blocks = Pem::iter_from_buffer(text.as_bytes()).map_while(Result::ok);
    match (blocks.take_while(is_certificate).count(), text.matches("-----BEGIN").count()) {
        (_, 0) => {
            Err("expected the certificates themselves, from -----BEGIN CERTIFICATE".to_owned())
        }
        (good, all) if good == all => Ok(()),
        _ => Err("a block of it is damaged, indented, or no certificate".to_owned()),
    }
}

/// A machine's name for itself, as the kernel takes it.
pub fn own_name(text: &str) -> Result<(), String> {
    expect(is_word(text, "-.", 64) && domain(text).is_ok(), text, "host name, such as waf1")
}

/// A name, or an address without brackets.
pub fn server(text: &str) -> Result<(), String> {
    if text.parse::<Ipv6Addr>().is_ok() { Ok(()) } else { domain(text) }
}

/// `lo` and `weir0` are the system's own.
pub fn interface(text: &str) -> Result<(), String> {
    let starts_well = text.starts_with(|it: char| it.is_ascii_alphabetic());
    let is_free = !["lo", "weir0", "all", "default"].contains(&text);
    expect(
        starts_well && is_free && is_word(text, "-_.", 15),
        text,
        "interface's name, such as eno1",
    )
}

pub fn snmp_user(text: &str) -> Result<(), String> {
    expect(is_word(text, "-_.", 32) && !text.starts_with('-'), text, "name for an SNMP user")
}

pub fn line(text: &str) -> Result<(), String> {
    let holds = (1..=255).contains(&text.trim().len()) && !text.contains(char::is_control);
    expect(holds, text, "single line of up to 255 bytes")
}

/// It does not quote the text, which might be a private key.
pub fn ssh_key(text: &str) -> Result<(), String> {
    let mut words = text.split_whitespace();
    let is_kind = |it: &str| ["ssh-", "ecdsa-", "sk-"].iter().any(|start| it.starts_with(start));
    let holds = words.next().is_some_and(|it| is_kind(it) && is_word(it, "-@.", 64))
        && words.next().is_some_and(|it| it.starts_with("AAAA") && is_word(it, "+/=", 8192))
        && !text.trim().contains(char::is_control);
    let problem = "expected the one line of a .pub file, such as `ssh-ed25519 AAAA… name`";
    if holds { Ok(()) } else { Err(problem.to_owned()) }
}
