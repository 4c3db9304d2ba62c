//! Rule text, through the parser, the compiler and the interpreter.
#![no_main]

use std::path::Path;
use std::sync::Arc;

use weir_engine::{Deviations, Engine, Interpreter, Request, Rules, Verdict};
use weir_seclang::{Diagnostic, Directive, OperatorKind, PathSetting, Setting};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let compiled = weir_seclang::parse(text, Path::new("fuzz.conf")).and_then(|mut document| {
        document.directives.retain(|directive| !reaches_outside(&directive.value));
        Rules::compile(&document, Deviations::NONE)
    });
    match compiled {
        Err(error) => check_place(&error, text),
        Ok(rules) => {
            rules.warnings().iter().for_each(|warning| check_place(warning, text));
            if let Ok(engine) = Interpreter::new(Arc::new(rules)) {
                inspect(&engine);
            }
        }
    }
});

/// Whether compiling or running it would read a file or ask a resolver.
fn reaches_outside(directive: &Directive) -> bool {
    use OperatorKind::{IpMatchFromFile, PmFromFile, Rbl};
    match directive {
        Directive::Rule { operator, .. } => {
            matches!(operator.value.kind, IpMatchFromFile | PmFromFile | Rbl)
        }
        Directive::Setting(setting) => matches!(
            setting,
            Setting::UnicodeMapFile(..) | Setting::Path(PathSetting::GeoLookupDb, _)
        ),
        _ => false,
    }
}

fn check_place(diagnostic: &Diagnostic, text: &[u8]) {
    let lines = text.split(|byte| b"\r\n".contains(byte)).count();
    assert!((1..=lines).contains(&diagnostic.at.line), "{diagnostic}");
    assert!((1..=text.len() + 1).contains(&diagnostic.at.column), "{diagnostic}");
}

fn inspect(engine: &Interpreter) {
    let address = ([192, 0, 2, 1], 80).into();
    let mut transaction = engine.transaction();
    let verdict = transaction.request_headers(&Request {
        client: address,
        server: address,
        method: b"GET",
        uri: b"/a?q=red&p=1",
        version: b"1.1",
        headers: &[(b"Host", b"example.test"), (b"Cookie", b"a=b")],
    });
    if verdict == Verdict::Pass {
        _ = transaction.request_end();
    }
    transaction.finish(Some(200));
}
