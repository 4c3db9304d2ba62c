//! Multipart bodies and their boundaries.
#![no_main]

use weir_fuzz::{Case, header_and_body};
use weir_seclang::BodyProcessor;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((mut case, data)) = Case::take(data) else { return };
    let (parameters, body) = header_and_body(data).unwrap_or((b"; boundary=b", data));
    let content_type = [b"multipart/form-data", parameters].concat();
    // One byte stands for a long run, which lets a short input fill the line buffer.
    let runs = body.splitn(4, |&byte| byte == 0xff);
    let body = Vec::from_iter(runs).join(&[b'x'; 4090][..]);
    case.check(&[(b"Content-Type", &content_type)], BodyProcessor::Multipart, &body);
});
