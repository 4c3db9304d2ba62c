//! JSON bodies.
#![no_main]

use weir_fuzz::Case;
use weir_seclang::BodyProcessor;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((mut case, body)) = Case::take(data) else { return };
    case.check(&[], BodyProcessor::Json, body);
});
