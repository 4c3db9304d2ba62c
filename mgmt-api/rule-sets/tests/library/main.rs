//! Archives as people make them, through to the library's folder.

mod archives;
mod storing;

use std::io::{Cursor, Write};

use flate2::write::GzEncoder;
use weir_rule_sets::Content;

type Files = Vec<(String, Vec<u8>)>;

const RULES: &str = r#"SecComponentSignature "OWASP_CRS/4.1.0"
# SecGeoLookupDb /usr/share/GeoIP/GeoIP.dat
SecRule ARGS "@pmFromFile words.data" \
    "id:942100,phase:2,pass"
SecRule TX:score "@ge 5" "id:949110,phase:2,deny"
"#;

fn file(path: &str, text: &str) -> (String, Vec<u8>) {
    (path.to_owned(), text.into())
}

/// A small release, with `top` before each path.
fn release(top: &str) -> Files {
    let files = [
        ("crs-setup.conf.example", "SecAction \"id:900990,phase:1,pass\"\n"),
        ("plugins/empty-after.conf", "# Nothing\n"),
        ("rules/REQUEST-900-EXCLUSION-RULES-BEFORE-CRS.conf.example", "Nonsense\n"),
        ("rules/REQUEST-949.conf", RULES),
        ("rules/words.data", "select\nunion\n"),
        ("README.md", "Hello\n"),
    ];
    files.map(|(path, text)| file(&format!("{top}{path}"), text)).into()
}

/// The paths go in unchecked.
fn tar(files: &Files) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        match bytes.strip_prefix(b"-> ") {
            Some(target) => {
                header.set_entry_type(tar::EntryType::Symlink);
                header.set_link_name_literal(target).unwrap();
            }
            None => header.set_entry_type(tar::EntryType::Regular),
        }
        header.set_size(bytes.len() as u64);
        header.set_cksum();
        archive.append(&header, bytes.as_slice()).unwrap();
    }
    archive.into_inner().unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn zip(files: &Files) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, bytes) in files {
        archive.start_file(path.as_str(), zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn content(files: &Files) -> Content {
    Content::read(&tar(files), false).unwrap()
}
