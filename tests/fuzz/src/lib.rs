//! What the targets for the body parsers have in common.
//!
//! Beyond not crashing, a body must give the same variables however it is split into chunks, and
//! whatever the same buffers have read before.

use std::sync::Arc;

use strum::IntoEnumIterator;
use weir_engine::input::{Inputs, Wanted, XPath};
use weir_engine::{BodyLimit, Deviation, Header, LimitAction, Pairs, Refusal, Request, Settings};
use weir_seclang::{BodyProcessor, Variable};

const XPATHS: [&str; 3] = ["/*", "//@*", "//node()"];

/// The choices that the start of a fuzzer's input makes.
pub struct Case {
    inputs: Inputs,
    chunk_size: usize,
}

/// All that rules and the client would see of a request.
#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub refusals: Vec<Refusal>,
    pub body: Vec<u8>,
    scalars: Vec<(Variable, Vec<u8>)>,
    collections: Vec<Pairs>,
}

impl Case {
    /// Takes the settings and the chunk size from `data`, and returns the rest.
    pub fn take(data: &[u8]) -> Option<(Self, &[u8])> {
        let &[options, limit, chunk_size, ref rest @ ..] = data else { return None };
        let option = |bit: u8| options >> bit & 1 == 1;
        let actions = [None, Some(LimitAction::Reject), Some(LimitAction::ProcessPartial), None];
        // With `BodyLimit` undone, what is dropped depends on the chunks, as in libmodsecurity.
        let undone = |&deviation: &Deviation| {
            option(2) && ![Deviation::BodyLimit, Deviation::CompressedBody].contains(&deviation)
        };
        let settings = Settings {
            request_body: BodyLimit {
                size: option(3).then_some(limit.into()),
                action: actions[usize::from(options & 3)],
            },
            request_body_no_files_limit: option(4).then_some(u64::from(limit) / 2),
            arguments_limit: option(5).then_some(3),
            json_depth_limit: option(5).then_some(3),
            undone: Deviation::iter().filter(undone).collect(),
            ..Settings::default()
        };
        let xpaths = XPATHS.map(|text| XPath { expression: text.into(), namespaces: vec![] });
        let variables = Variable::iter().filter(|&variable| variable != Variable::UniqueId);
        let wanted = Wanted { variables: variables.collect(), xpaths: xpaths.into() };
        let inputs = Inputs::new(Arc::new(settings), &wanted);
        Some((Self { inputs, chunk_size: usize::from(chunk_size) + 1 }, rest))
    }

    /// Reads a request whole and then in chunks, and panics if that makes a difference.
    pub fn check(&mut self, headers: &[Header], processor: BodyProcessor, body: &[u8]) -> Outcome {
        let whole = self.read(headers, processor, body, usize::MAX);
        assert_eq!(whole, self.read(headers, processor, body, self.chunk_size));
        whole
    }

    /// Reads a request once. Its first header's value serves as its target too.
    pub fn read(
        &mut self,
        headers: &[Header],
        processor: BodyProcessor,
        body: &[u8],
        chunk_size: usize,
    ) -> Outcome {
        let inputs = &mut self.inputs;
        inputs.reset();
        let address = ([192, 0, 2, 1], 80).into();
        let request = Request {
            client: address,
            server: address,
            method: b"POST",
            uri: headers.first().map_or(b"/", |header| header.1),
            version: b"1.1",
            headers,
        };
        let mut refusals = Vec::from_iter(inputs.request_head(&request));
        inputs.set_processor(processor);
        refusals.extend(body.chunks(chunk_size).filter_map(|chunk| inputs.request_body(chunk)));
        refusals.extend(inputs.request_end());

        let (collections, scalars): (Vec<_>, Vec<_>) =
            Variable::iter().partition(|variable| variable.is_collection());
        let collections = collections.into_iter().map(|variable| inputs.pairs(variable));
        let selections = (0..XPATHS.len()).map(|xpath| inputs.xml(xpath));
        Outcome {
            refusals,
            body: inputs.scalar(Variable::RequestBody).to_vec(),
            scalars: scalars.into_iter().map(|name| (name, inputs.scalar(name).to_vec())).collect(),
            collections: collections.chain(selections).cloned().collect(),
        }
    }
}

/// Splits `data` at its first NUL into a header's value and a body.
pub fn header_and_body(data: &[u8]) -> Option<(&[u8], &[u8])> {
    data.iter().position(|&byte| byte == 0).map(|at| (&data[..at], &data[at + 1..]))
}
