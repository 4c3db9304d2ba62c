//! gzip and deflate bodies, against flate2's own readers.
#![no_main]

use std::io::Read;

use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use weir_fuzz::Case;
use weir_seclang::BodyProcessor;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let &[choice, ref body @ ..] = data else { return };
    let Some((mut case, _)) = Case::take(&[0, 0, 0]) else { return };
    let (coding, readers): (&[u8], Vec<Box<dyn Read>>) = match choice & 1 {
        0 => (b"gzip", vec![Box::new(MultiGzDecoder::new(body))]),
        _ => (
            b"deflate",
            vec![Box::new(ZlibDecoder::new(body)), Box::new(DeflateDecoder::new(body))],
        ),
    };
    let headers = [(&b"Content-Encoding"[..], coding)];
    let mut read = |chunk_size| case.read(&headers, BodyProcessor::Json, body, chunk_size);
    let (whole, chunked) = (read(usize::MAX), read(usize::from(choice >> 1) + 1));
    assert_eq!(whole.refusals.is_empty(), chunked.refusals.is_empty());
    if whole.refusals.is_empty() {
        assert_eq!(whole, chunked);
        // Whatever passes was inspected as a decompressing origin will see it. The origin may
        // still balk, at the checksum of a gzip header.
        let decoded = readers.into_iter().find_map(|mut reader| {
            let mut text = Vec::new();
            reader.read_to_end(&mut text).is_ok().then_some(text)
        });
        assert!(decoded.is_none_or(|text| text == whole.body));
    }
});
