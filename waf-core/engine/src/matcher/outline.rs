//! The outline of a PCRE pattern: a regular expression that matches wherever the pattern does,
//! and perhaps elsewhere too.
//!
//! The reader is hand-written because `regex-syntax` takes some PCRE in another sense (`\<`,
//! `[a&&b]`, `[[a]]`, `\v`), which would make a filter lose matches. What it is not sure of has
//! no outline, and then goes to PCRE2 unfiltered. It is given only patterns that PCRE2 has compiled.

use regex_syntax::hir::{Class, ClassBytes, ClassBytesRange, Hir, HirKind, Look, Repetition};

/// The outline of `pattern` under `DOTALL` and `MULTILINE`.
pub fn outline(pattern: &[u8]) -> Option<Hir> {
    let mut reader = Reader { rest: pattern };
    let flags = Flags { caseless: false, dot_all: true, multiline: true };
    reader.alternation(flags).filter(|_| reader.rest.is_empty())
}

/// What matches wherever one of `phrases` occurs, in any case.
pub fn of_phrases(phrases: &[Vec<u8>]) -> Hir {
    let flags = Flags { caseless: true, dot_all: true, multiline: true };
    let either_case = |&byte: &u8| Hir::class(Class::Bytes(folded(ranges(&[(byte, byte)]), flags)));
    let phrase = |phrase: &Vec<u8>| Hir::concat(phrase.iter().map(either_case).collect());
    Hir::alternation(phrases.iter().map(phrase).collect())
}

/// The largest part of an outline that is a sequence. Every match holds a match of each part.
pub fn largest_part(outline: &Hir) -> Option<&Hir> {
    fn size(hir: &Hir) -> usize {
        1 + hir.kind().subs().iter().map(size).sum::<usize>()
    }
    let HirKind::Concat(parts) = outline.kind() else { return None };
    parts.iter().filter(|it| it.properties().minimum_len() > Some(0)).max_by_key(|it| size(it))
}

#[derive(Clone, Copy)]
struct Flags {
    caseless: bool,
    dot_all: bool,
    multiline: bool,
}

struct Reader<'a> {
    rest: &'a [u8],
}

/// What an escape stands for, in a class or outside one.
enum Escape {
    Byte(u8),
    Class(ClassBytes),
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    fn eat(&mut self, prefix: &[u8]) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn take_while(&mut self, most: usize, wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
        let length = self.rest.iter().take(most).take_while(|byte| wanted(byte)).count();
        self.rest.split_off(..length).unwrap_or_default()
    }

    fn number(&mut self, most_digits: usize, radix: u32) -> Option<u32> {
        let digits = self.take_while(most_digits, |&byte| char::from(byte).is_digit(radix));
        u32::from_str_radix(str::from_utf8(digits).ok()?, radix).ok()
    }

    /// Reads up to a closing parenthesis or the end. Flags set on the way last until then.
    fn alternation(&mut self, mut flags: Flags) -> Option<Hir> {
        let mut branches = Vec::new();
        loop {
            let mut sequence = Vec::new();
            while self.rest.first().is_some_and(|byte| !b"|)".contains(byte)) {
                let atom = self.atom(&mut flags)?;
                sequence.push(self.quantified(atom)?);
            }
            branches.push(Hir::concat(sequence));
            if !self.eat(b"|") {
                return Some(Hir::alternation(branches));
            }
        }
    }

    fn quantified(&mut self, atom: Hir) -> Option<Hir> {
        let (min, max) = match self.rest {
            [b'{', b'0'..=b'9', ..] => {
                self.next();
                let min = self.number(5, 10)?;
                let max = if self.eat(b",") { self.number(5, 10) } else { Some(min) };
                self.eat(b"}").then_some((min, max))?
            }
            // A quantifier from PCRE2 10.43 on, and text before.
            [b'{', b',' | b' ' | b'\t', ..] => return None,
            [b'*', ..] => self.next().map(|_| (0, None))?,
            [b'+', ..] => self.next().map(|_| (1, None))?,
            [b'?', ..] => self.next().map(|_| (0, Some(1)))?,
            _ => return Some(atom),
        };
        // Laziness changes no match into a miss or back, and possession only loses matches.
        let _ = self.eat(b"?") || self.eat(b"+");
        Some(repeated(atom, min, max))
    }

    fn atom(&mut self, flags: &mut Flags) -> Option<Hir> {
        let class = match self.next()? {
            b'(' => return self.group(flags),
            b'^' => {
                return Some(Hir::look(if flags.multiline { Look::StartLF } else { Look::Start }));
            }
            // Without MULTILINE, only some ends of lines.
            b'$' => return Some(Hir::look(Look::EndLF)),
            b'*' | b'+' | b'?' => return None,
            b'{' if self.rest.first().is_some_and(u8::is_ascii_digit) => return None,
            b'.' if flags.dot_all => ranges(&[(0, 0xff)]),
            b'.' => negated(ranges(&[(b'\n', b'\n')])),
            b'[' => return self.class(*flags).map(|class| Hir::class(Class::Bytes(class))),
            b'\\' => match self.assertion_or_reference() {
                Some(hir) => return Some(hir),
                None => self.escape()?.into_class(),
            },
            byte => ranges(&[(byte, byte)]),
        };
        Some(Hir::class(Class::Bytes(folded(class, *flags))))
    }

    fn assertion_or_reference(&mut self) -> Option<Hir> {
        let hir = match self.rest {
            [b'b', ..] => Hir::look(Look::WordAscii),
            [b'B', ..] => Hir::look(Look::WordAsciiNegate),
            [b'A', ..] => Hir::look(Look::Start),
            [b'z', ..] => Hir::look(Look::End),
            [b'Z', ..] => Hir::look(Look::EndLF),
            [b'K', ..] => Hir::empty(),
            [b'1'..=b'9', after @ ..] if !after.first().is_some_and(u8::is_ascii_digit) => {
                repeated(Hir::class(Class::Bytes(ranges(&[(0, 0xff)]))), 0, None)
            }
            _ => return None,
        };
        self.next();
        Some(hir)
    }

    fn group(&mut self, outer: &mut Flags) -> Option<Hir> {
        let mut flags = *outer;
        let looks_around = [&b"?="[..], b"?!", b"?<=", b"?<!"].iter().any(|kind| self.eat(kind));
        if looks_around || self.eat(b"?>") {
        } else if self.eat(b"?<") || self.eat(b"?P<") {
            self.take_while(usize::MAX, |&byte| byte != b'>');
            self.next()?;
        } else if self.eat(b"?") {
            let mut on = true;
            loop {
                match self.next()? {
                    b'i' => flags.caseless = on,
                    b's' => flags.dot_all = on,
                    b'm' => flags.multiline = on,
                    b'-' => on = false,
                    b':' => break,
                    b')' => {
                        *outer = flags;
                        return Some(Hir::empty());
                    }
                    _ => return None,
                }
            }
        }
        let inside = self.alternation(flags)?;
        // Leaving a condition out can only add matches.
        self.eat(b")").then(|| if looks_around { Hir::empty() } else { inside })
    }

    fn class(&mut self, flags: Flags) -> Option<ClassBytes> {
        // `[[:<:]]` and `[[:>:]]` are assertions, and fail below as unknown names.
        let is_negated = self.eat(b"^");
        let mut class = ClassBytes::empty();
        let mut is_first = true;
        while std::mem::take(&mut is_first) || !self.eat(b"]") {
            let member = match self.class_member(flags)? {
                Escape::Byte(first) if matches!(self.rest, [b'-', next, ..] if *next != b']') => {
                    self.next();
                    let Escape::Byte(last) = self.class_member(flags)? else { return None };
                    ranges(&[(first, last)])
                }
                member => member.into_class(),
            };
            class.union(&member);
        }
        let class = folded(class, flags);
        Some(if is_negated { negated(class) } else { class })
    }

    fn class_member(&mut self, flags: Flags) -> Option<Escape> {
        if self.eat(b"[:") {
            let name = self.take_while(usize::MAX, u8::is_ascii_lowercase);
            let class =
                posix_class(if flags.caseless && name == b"upper" { b"lower" } else { name })?;
            return self.eat(b":]").then_some(Escape::Class(class));
        }
        match self.next()? {
            b'\\' if self.eat(b"b") => Some(Escape::Byte(8)),
            b'\\' => self.escape(),
            byte => Some(Escape::Byte(byte)),
        }
    }

    fn escape(&mut self) -> Option<Escape> {
        let letter = self.next()?;
        let class = match letter.to_ascii_lowercase() {
            b'd' => posix_class(b"digit")?,
            b's' => posix_class(b"space")?,
            b'w' => posix_class(b"word")?,
            b'h' => ranges(&[(b'\t', b'\t'), (b' ', b' '), (0xa0, 0xa0)]),
            b'v' => ranges(&[(b'\n', b'\r'), (0x85, 0x85)]),
            _ => return self.escaped_byte(letter).map(Escape::Byte),
        };
        Some(Escape::Class(if letter.is_ascii_uppercase() { negated(class) } else { class }))
    }

    fn escaped_byte(&mut self, letter: u8) -> Option<u8> {
        let code = match letter {
            b'a' => 7,
            b'e' => 27,
            b'f' => 12,
            b'n' => 10,
            b'r' => 13,
            b't' => 9,
            b'0' => self.number(2, 8).unwrap_or(0),
            b'x' if self.eat(b"{") => self.number(8, 16).filter(|_| self.eat(b"}"))?,
            b'x' => self.number(2, 16)?,
            _ if letter.is_ascii_alphanumeric() => return None,
            _ => letter.into(),
        };
        code.try_into().ok()
    }
}

impl Escape {
    fn into_class(self) -> ClassBytes {
        match self {
            Self::Byte(byte) => ranges(&[(byte, byte)]),
            Self::Class(class) => class,
        }
    }
}

fn posix_class(name: &[u8]) -> Option<ClassBytes> {
    let contains: fn(&u8) -> bool = match name {
        b"alnum" => u8::is_ascii_alphanumeric,
        b"alpha" => u8::is_ascii_alphabetic,
        b"ascii" => u8::is_ascii,
        b"blank" => |byte| b" \t".contains(byte),
        b"cntrl" => u8::is_ascii_control,
        b"digit" => u8::is_ascii_digit,
        b"graph" => u8::is_ascii_graphic,
        b"lower" => u8::is_ascii_lowercase,
        b"print" => |byte| (b' '..=b'~').contains(byte),
        b"punct" => u8::is_ascii_punctuation,
        b"space" => |&byte| crate::c_string::is_space(byte),
        b"upper" => u8::is_ascii_uppercase,
        b"word" => |&byte| byte.is_ascii_alphanumeric() || byte == b'_',
        b"xdigit" => u8::is_ascii_hexdigit,
        _ => return None,
    };
    Some(ClassBytes::new((0..0x80).filter(contains).map(|byte| ClassBytesRange::new(byte, byte))))
}

fn ranges(ranges: &[(u8, u8)]) -> ClassBytes {
    ClassBytes::new(ranges.iter().map(|&(first, last)| ClassBytesRange::new(first, last)))
}

fn negated(mut class: ClassBytes) -> ClassBytes {
    class.negate();
    class
}

fn folded(mut class: ClassBytes, flags: Flags) -> ClassBytes {
    if flags.caseless {
        class.case_fold_simple();
    }
    class
}

fn repeated(sub: Hir, min: u32, max: Option<u32>) -> Hir {
    Hir::repetition(Repetition { min, max, greedy: true, sub: Box::new(sub) })
}
