//! JSON bodies: each value becomes an argument with a name like `json.items.array_0.id`.

mod lexer;

use self::lexer::{Lexer, Token, unescape};
use super::limits::{self, Budget, Overspent};
use super::text::push_number;
use super::variables::Variables;
use crate::{Deviation, Refusal, Settings};

/// Why a document was not read to its end. The arguments before that point are kept.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Error {
    Token(&'static str),
    Syntax(&'static str),
    TooManyArguments,
    TooDeep,
    NamesTooLong,
}

impl Error {
    /// Appends libmodsecurity's message.
    pub fn describe(self, out: &mut Vec<u8>) {
        const CANCELLED: &str = "client cancelled parse via callback return value";
        let (kind, fault, more) = match self {
            Self::Token(fault) => ("lexical", fault, ""),
            Self::Syntax(fault) => ("parse", fault, ""),
            Self::TooManyArguments | Self::NamesTooLong => ("parse", CANCELLED, ""),
            Self::TooDeep => ("parse", CANCELLED, ". Parsing depth limit exceeded"),
        };
        for piece in ["JSON parsing error: ", kind, " error: ", fault, "\n", more] {
            out.extend_from_slice(piece.as_bytes());
        }
    }
}

/// A parser that keeps its buffers from one document to the next.
pub struct Json {
    depth_limit: u64,
    refuses_depth: bool,
    pairs_blindly: bool,
    budget: Budget,
    /// The name of the value that comes next.
    name: Vec<u8>,
    open: Vec<Container>,
}

struct Container {
    /// The length of its own name, with which those of its members start.
    name_length: usize,
    /// For an array, the index of the current element.
    index: Option<u64>,
}

/// What the grammar allows next.
#[derive(Clone, Copy, Eq, PartialEq)]
enum Expect {
    Value,
    FirstElement,
    FirstKey,
    Key,
    Colon,
    Comma,
}

impl Json {
    pub fn new(settings: &Settings) -> Self {
        Self {
            depth_limit: settings.json_depth_limit.unwrap_or(limits::JSON_DEPTH),
            refuses_depth: !settings.undone.contains(Deviation::ArgumentLimit),
            pairs_blindly: settings.undone.contains(Deviation::UnpairedSurrogate),
            budget: Budget::new(settings),
            name: Vec::new(),
            open: Vec::new(),
        }
    }

    /// Adds the values in `text` to `ARGS`. If it is `truncated`, ending early is no error.
    pub fn parse(
        &mut self,
        text: &[u8],
        truncated: bool,
        variables: &mut Variables,
    ) -> Result<(), Error> {
        let result = self.walk(text, truncated, variables);
        variables.set_arguments_size();
        limits::recycle(&mut self.name);
        limits::recycle(&mut self.open);
        result
    }

    /// The refusal that `error` calls for, apart from that for too many arguments.
    pub fn refusal(&self, error: Error) -> Option<Refusal> {
        match error {
            Error::TooDeep if self.refuses_depth => {
                let limit = self.depth_limit;
                let cause = format!(
                    "the JSON body is nested over {limit} deep (SecRequestBodyJsonDepthLimit)"
                );
                Some(Refusal { status: 400, cause })
            }
            Error::NamesTooLong => Some(Overspent.refusal("the names of the JSON values")),
            _ => None,
        }
    }

    fn walk(&mut self, text: &[u8], truncated: bool, out: &mut Variables) -> Result<(), Error> {
        let mut budget = self.budget;
        budget.earn(text.len());
        let mut lexer = Lexer::new(text, truncated);
        let mut expect = Expect::Value;
        self.name.extend_from_slice(b"json");
        loop {
            let token = lexer.token();
            if expect == Expect::Comma && self.open.is_empty() {
                let ended = token == Ok(Token::End);
                return if ended { Ok(()) } else { Err(Error::Syntax("trailing garbage")) };
            }
            let in_array = self.open.last().is_some_and(|open| open.index.is_some());
            expect = match (expect, token.map_err(Error::Token)?) {
                // A key whose value was cut off is still a name to inspect.
                (Expect::Colon | Expect::Value, Token::End) if truncated && !in_array => {
                    return self.add(b"", &mut budget, out);
                }
                (_, Token::End) if truncated => return Ok(()),
                (_, Token::End) => return Err(Error::Syntax("premature EOF")),

                (Expect::Value | Expect::FirstElement, Token::String(v) | Token::Literal(v)) => {
                    self.add(v, &mut budget, out)?;
                    Expect::Comma
                }
                (Expect::Value | Expect::FirstElement, Token::Mark(b'{')) => {
                    self.enter(None)?;
                    Expect::FirstKey
                }
                (Expect::Value | Expect::FirstElement, Token::Mark(b'[')) => {
                    self.enter(Some(0))?;
                    self.name_element(0);
                    Expect::FirstElement
                }
                (Expect::FirstElement | Expect::Comma, Token::Mark(b']')) if in_array => {
                    self.leave()
                }
                (Expect::FirstKey | Expect::Comma, Token::Mark(b'}')) if !in_array => self.leave(),
                (Expect::FirstKey | Expect::Key, Token::String(key)) => {
                    self.name_member(key);
                    Expect::Colon
                }
                (Expect::Colon, Token::Mark(b':')) => Expect::Value,
                (Expect::Comma, Token::Mark(b',')) if in_array => {
                    self.name_element(1);
                    Expect::Value
                }
                (Expect::Comma, Token::Mark(b',')) => Expect::Key,
                _ => return Err(Error::Syntax(expect.complaint(in_array))),
            };
        }
    }

    fn add(&self, value: &[u8], budget: &mut Budget, to: &mut Variables) -> Result<(), Error> {
        budget.spend(self.name.len()).map_err(|_| Error::NamesTooLong)?;
        let name = |out: &mut Vec<u8>| out.extend_from_slice(&self.name);
        to.push_argument(None, name, |out| unescape(value, self.pairs_blindly, out))
            .map_err(|_| Error::TooManyArguments)
    }

    fn enter(&mut self, index: Option<u64>) -> Result<(), Error> {
        self.open.push(Container { name_length: self.name.len(), index });
        if self.open.len() as u64 > self.depth_limit { Err(Error::TooDeep) } else { Ok(()) }
    }

    fn leave(&mut self) -> Expect {
        self.open.pop();
        Expect::Comma
    }

    /// Moves `step` elements on in the innermost array.
    fn name_element(&mut self, step: u64) {
        if let Some(Container { name_length, index: Some(index) }) = self.open.last_mut() {
            *index += step;
            self.name.truncate(*name_length);
            self.name.extend_from_slice(b".array_");
            push_number(&mut self.name, *index);
        }
    }

    fn name_member(&mut self, key: &[u8]) {
        self.name.truncate(self.open.last().map_or(0, |object| object.name_length));
        self.name.push(b'.');
        let key = if key.is_empty() { b"empty-key" } else { key };
        unescape(key, self.pairs_blindly, &mut self.name);
    }
}

impl Expect {
    /// What yajl says when something else comes.
    fn complaint(self, in_array: bool) -> &'static str {
        match self {
            Self::Value | Self::FirstElement => "unallowed token at this point in JSON text",
            Self::FirstKey | Self::Key => "invalid object key (must be a string)",
            Self::Colon => "object key and value must be separated by a colon (':')",
            Self::Comma if in_array => "after array element, I expect ',' or ']'",
            Self::Comma => "after key and value, inside map, I expect ',' or '}'",
        }
    }
}
