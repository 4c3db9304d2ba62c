//! Where the values of variables are kept.

use std::collections::BTreeSet;

use strum::EnumCount;
use weir_seclang::Variable;

use super::limits;
use super::text::push_number;
use crate::{Deviation, Pairs, Refusal, Settings};

const COLLECTIONS: usize = Variable::Xml as usize + 1;

/// A set of variables, one bit each.
type Set = u128;
const _: () = assert!(Variable::COUNT <= Set::BITS as usize);

fn bit(variable: Variable) -> Set {
    1 << variable as u32
}

/// The values of one exchange. Writing to a variable that no rule reads does nothing.
pub struct Variables {
    wanted: Set,
    /// The variables written since the last reset. Only these need clearing, and only their
    /// `spans` mean anything.
    written: Set,
    collections: [Pairs; COLLECTIONS],
    /// The values of all scalars, back to back.
    text: Vec<u8>,
    spans: [(usize, usize); Variable::COUNT],
    arguments_limit: u64,
    refuses_arguments: bool,
    arguments: Arguments,
}

/// The tally of the arguments from the query, a form or JSON.
#[derive(Default)]
struct Arguments {
    dropped: bool,
    reported: bool,
}

/// An argument did not fit within `SecArgumentsLimit`.
#[derive(Debug)]
pub struct TooManyArguments;

impl Variables {
    pub fn new(settings: &Settings, wanted: &BTreeSet<Variable>) -> Self {
        let wanted = wanted.iter().map(|&variable| bit(variable.names_of().unwrap_or(variable)));
        let mut wanted = wanted.fold(bit(Variable::Args), |set, one| set | one);
        if wanted & (bit(Variable::FullRequest) | bit(Variable::FullRequestLength)) != 0 {
            wanted |= bit(Variable::RequestHeaders);
        }
        let refuses_arguments = !settings.undone.contains(Deviation::ArgumentLimit);
        let default_limit = if refuses_arguments { limits::ARGUMENTS } else { u64::MAX };
        Self {
            wanted,
            written: 0,
            collections: std::array::from_fn(|_| Pairs::default()),
            text: Vec::new(),
            spans: [(0, 0); Variable::COUNT],
            arguments_limit: settings.arguments_limit.unwrap_or(default_limit),
            refuses_arguments,
            arguments: Arguments::default(),
        }
    }

    pub fn reset(&mut self) {
        let mut filled = self.written & ((1 << COLLECTIONS) - 1);
        while filled != 0 {
            self.collections[filled.trailing_zeros() as usize].reset();
            filled &= filled - 1;
        }
        self.written = 0;
        limits::recycle(&mut self.text);
        self.arguments = Arguments::default();
    }

    pub fn wants(&self, variable: Variable) -> bool {
        self.wanted & bit(variable) != 0
    }

    pub fn is_set(&self, variable: Variable) -> bool {
        self.written & bit(variable) != 0
    }

    pub fn pairs(&self, collection: Variable) -> &Pairs {
        // `XML` is never written here, so it serves as the empty collection.
        &self.collections[collection.min(Variable::Xml) as usize]
    }

    pub fn scalar(&self, variable: Variable) -> &[u8] {
        let (start, end) = self.spans[variable as usize];
        if self.is_set(variable) { &self.text[start..end] } else { &[] }
    }

    /// Sets a scalar to what `write` appends.
    #[inline]
    pub fn set_with(&mut self, variable: Variable, write: impl FnOnce(&mut Vec<u8>)) {
        if self.wants(variable) {
            let start = self.text.len();
            write(&mut self.text);
            self.spans[variable as usize] = (start, self.text.len());
            self.written |= bit(variable);
        }
    }

    #[inline]
    pub fn set(&mut self, variable: Variable, value: &[u8]) {
        self.set_with(variable, |out| out.extend_from_slice(value));
    }

    #[inline]
    pub fn set_number(&mut self, variable: Variable, number: impl itoa::Integer) {
        self.set_with(variable, |out| push_number(out, number));
    }

    #[inline]
    pub fn set_flag(&mut self, variable: Variable, flag: bool) {
        self.set_with(variable, |out| out.push(b'0' + u8::from(flag)));
    }

    /// Sets `FULL_REQUEST` and its length. Only the start of a body of `length` may be at hand.
    pub fn set_full_request(&mut self, body: &[u8], length: u64) {
        let headers = std::mem::take(&mut self.collections[Variable::RequestHeaders as usize]);
        let head_length = headers.size() + headers.len() * ": \n".len() + "\n\n".len();
        self.set_number(Variable::FullRequestLength, head_length as u64 + length);
        self.set_with(Variable::FullRequest, |out| {
            for (name, value) in headers.iter() {
                [name, b": ", value, b"\n"].iter().for_each(|piece| out.extend_from_slice(piece));
            }
            out.extend_from_slice(b"\n\n");
            out.extend_from_slice(body);
        });
        self.collections[Variable::RequestHeaders as usize] = headers;
    }

    /// Adds to a collection.
    #[inline]
    pub fn push(&mut self, collection: Variable, key: &[u8], value: &[u8]) {
        if self.wants(collection) {
            self.collections[collection as usize].push(key, value);
            self.written |= bit(collection);
        }
    }

    /// Adds what the two functions append to `ARGS`, and to the collection `also`.
    #[inline]
    pub fn push_argument(
        &mut self,
        also: Option<Variable>,
        key: impl FnOnce(&mut Vec<u8>),
        value: impl FnOnce(&mut Vec<u8>),
    ) -> Result<(), TooManyArguments> {
        const _: () = assert!(Variable::Args as usize == 0);
        let also = also.filter(|&also| self.wants(also));
        let [arguments, others @ ..] = &mut self.collections;
        if arguments.len() as u64 >= self.arguments_limit {
            self.arguments.dropped = true;
            return Err(TooManyArguments);
        }
        arguments.push_with(key, value);
        self.written |= bit(Variable::Args);
        if let (Some(also), Some((key, value))) = (also, arguments.last()) {
            others[also as usize - 1].push(key, value);
            self.written |= bit(also);
        }
        Ok(())
    }

    /// Sets `ARGS_COMBINED_SIZE`, which libmodsecurity prints as a floating-point number.
    pub fn set_arguments_size(&mut self) {
        if self.is_set(Variable::Args) {
            let size = self.pairs(Variable::Args).size();
            self.set_with(Variable::ArgsCombinedSize, |out| {
                push_number(out, size);
                out.extend_from_slice(b".000000");
            });
        }
    }

    /// The refusal that is due if an argument was dropped, once in an exchange.
    pub fn take_argument_refusal(&mut self) -> Option<Refusal> {
        let due = self.arguments.dropped && self.refuses_arguments && !self.arguments.reported;
        due.then(|| {
            self.arguments.reported = true;
            let limit = self.arguments_limit;
            let cause = format!("the request has over {limit} arguments (SecArgumentsLimit)");
            Refusal { status: 400, cause }
        })
    }
}
