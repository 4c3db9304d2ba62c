//! JSON's tokens, as yajl 2.1 reads them, with its words for what it does not take.

use memchr::memchr;

use crate::c_string::is_space;

/// What is wrong with a token.
pub type Fault = &'static str;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Token<'a> {
    /// One of `{}[]:,`.
    Mark(u8),
    /// A string, between its quotes and with its escapes as they were sent.
    String(&'a [u8]),
    /// A number, `true` or `false` as sent; nothing for `null`.
    Literal(&'a [u8]),
    /// The end of the text, which may come inside a string.
    End,
}

pub struct Lexer<'a> {
    text: &'a [u8],
    at: usize,
    /// Whether the text is only the start of a document.
    truncated: bool,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8], truncated: bool) -> Self {
        Self { text, at: 0, truncated }
    }

    #[inline]
    pub fn token(&mut self) -> Result<Token<'a>, Fault> {
        while self.eat(is_space) {}
        let Some(&first) = self.text.get(self.at) else { return Ok(Token::End) };
        let token = match first {
            b'{' | b'}' | b'[' | b']' | b':' | b',' => {
                self.at += 1;
                return Ok(Token::Mark(first));
            }
            b'"' => return self.string(),
            b't' => self.word(b"true").map(Token::Literal),
            b'f' => self.word(b"false").map(Token::Literal),
            b'n' => self.word(b"null").map(|_| Token::Literal(b"")),
            b'-' | b'0'..=b'9' => self.number().map(Token::Literal),
            b'/' => Err("probable comment found in input text, comments are not enabled."),
            _ => Err("invalid char in json text."),
        };
        if token.is_err() && self.is_cut_off() { Ok(Token::End) } else { token }
    }

    fn is_cut_off(&self) -> bool {
        self.truncated && self.at == self.text.len()
    }

    /// Steps over the next byte if it passes `test`.
    #[inline]
    fn eat(&mut self, test: impl Fn(u8) -> bool) -> bool {
        let eaten = self.text.get(self.at).is_some_and(|&byte| test(byte));
        self.at += usize::from(eaten);
        eaten
    }

    fn require(&mut self, test: impl Fn(u8) -> bool, fault: Fault) -> Result<(), Fault> {
        if self.eat(test) { Ok(()) } else { Err(fault) }
    }

    fn word(&mut self, word: &'static [u8]) -> Result<&'a [u8], Fault> {
        for &letter in word {
            self.require(|byte| byte == letter, "invalid string in json text.")?;
        }
        Ok(word)
    }

    fn number(&mut self) -> Result<&'a [u8], Fault> {
        let start = self.at;
        self.eat(|byte| byte == b'-');
        if !self.eat(|byte| byte == b'0') {
            self.digits("malformed number, a digit is required after the minus sign.")?;
        }
        if self.eat(|byte| byte == b'.') {
            self.digits("malformed number, a digit is required after the decimal point.")?;
        }
        if self.eat(|byte| matches!(byte, b'e' | b'E')) {
            self.eat(|byte| matches!(byte, b'+' | b'-'));
            self.digits("malformed number, a digit is required after the exponent.")?;
        }
        Ok(&self.text[start..self.at])
    }

    fn digits(&mut self, fault: Fault) -> Result<(), Fault> {
        self.require(|byte| byte.is_ascii_digit(), fault)?;
        while self.eat(|byte| byte.is_ascii_digit()) {}
        Ok(())
    }

    fn string(&mut self) -> Result<Token<'a>, Fault> {
        self.at += 1;
        let start = self.at;
        loop {
            self.skip_plain();
            let so_far = Token::String(&self.text[start..self.at]);
            let Some(&byte) = self.text.get(self.at) else {
                return Ok(if self.truncated { so_far } else { Token::End });
            };
            let step = match byte {
                b'"' => {
                    self.at += 1;
                    return Ok(so_far);
                }
                b'\\' => self.escape(),
                0x80.. => self.multibyte(byte),
                _ => Err("invalid character inside string."),
            };
            if let Err(fault) = step {
                return if self.is_cut_off() { Ok(so_far) } else { Err(fault) };
            }
        }
    }

    /// Steps over printable ASCII other than `"` and `\`, eight bytes at a time.
    #[inline]
    fn skip_plain(&mut self) {
        const ONES: u64 = u64::MAX / 0xff;
        while let Some(&bytes) = self.text[self.at..].first_chunk() {
            let word = u64::from_le_bytes(bytes);
            // A byte's top bit comes up if it was up, or if the subtraction borrows. A borrow can
            // spoil only later bytes, and just the first hit is used.
            let equal = |byte: u8| (word ^ (ONES * u64::from(byte))).wrapping_sub(ONES);
            let hits = (word | word.wrapping_sub(ONES * 0x20) | equal(b'"') | equal(b'\\'))
                & (ONES * 0x80);
            self.at += hits.trailing_zeros() as usize / 8;
            if hits != 0 {
                return;
            }
        }
        while self.eat(|byte| matches!(byte, 0x20..0x80) && byte != b'"' && byte != b'\\') {}
    }

    fn escape(&mut self) -> Result<(), Fault> {
        self.at += 1;
        if !self.eat(|byte| byte == b'u') {
            let fault = "inside a string, '\\' occurs before a character which it may not.";
            return self.require(|byte| b"\"\\/bfnrt".contains(&byte), fault);
        }
        let fault = "invalid (non-hex) character occurs after '\\u' inside string.";
        (0..4).try_for_each(|_| self.require(|byte| byte.is_ascii_hexdigit(), fault))
    }

    /// Only the shape of UTF-8 is checked: overlong forms and surrogates pass.
    fn multibyte(&mut self, lead: u8) -> Result<(), Fault> {
        let fault = "invalid bytes in UTF8 string.";
        let length @ 2..=4 = lead.leading_ones() else { return Err(fault) };
        self.at += 1;
        (1..length).try_for_each(|_| self.require(|byte| byte >> 6 == 0b10, fault))
    }
}

/// Appends the text of a [`Token::String`].
///
/// A high surrogate without its partner becomes `?`. With `pair_blindly`, any `\u` escape counts
/// as the partner, as in yajl, where `\ud800\u003c` hides its `<`.
pub fn unescape(mut rest: &[u8], pair_blindly: bool, out: &mut Vec<u8>) {
    while let Some(at) = memchr(b'\\', rest) {
        out.extend_from_slice(&rest[..at]);
        rest = &rest[at..];
        let Some(unit) = code_unit(rest) else {
            let [_, letter, after @ ..] = rest else { break };
            out.push(match letter {
                b'b' => 0x08,
                b'f' => 0x0c,
                b'n' => b'\n',
                b'r' => b'\r',
                b't' => b'\t',
                &other => other,
            });
            rest = after;
            continue;
        };
        rest = &rest[6..];
        if unit & 0xfc00 != 0xd800 {
            push_code_point(unit, out);
        } else if let Some(low) =
            code_unit(rest).filter(|low| pair_blindly || low & 0xfc00 == 0xdc00)
        {
            push_code_point(0x10000 + ((unit & 0x3ff) << 10 | low & 0x3ff), out);
            rest = &rest[6..];
        } else {
            out.push(b'?');
        }
    }
    out.extend_from_slice(rest);
}

/// The value of a `\uXXXX` at the start of `text`.
fn code_unit(text: &[u8]) -> Option<u32> {
    let digits = text.strip_prefix(b"\\u")?.get(..4)?;
    digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)?))
}

fn push_code_point(point: u32, out: &mut Vec<u8>) {
    match char::from_u32(point) {
        Some(scalar) => out.extend_from_slice(scalar.encode_utf8(&mut [0; 4]).as_bytes()),
        // A low surrogate by itself is encoded as though it were a character.
        None => out.extend([0xed, 0x80 | (point >> 6) as u8 & 0x3f, 0x80 | point as u8 & 0x3f]),
    }
}
