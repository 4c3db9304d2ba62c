//! Normalisation: from the bytes of a value to 64 symbols, with its escapes undone.

pub const BITS: u32 = 6;
/// How many symbols a block has.
pub const BLOCK: usize = 24;
/// Stands before and after a value.
pub const EDGE: u8 = 0;
/// The first of 26, and in a shape the only one.
pub const LETTER: u8 = 1;
pub const DIGIT: u8 = 27;
pub const SPACE: u8 = 28;
pub const NEWLINE: u8 = 29;
const CONTROL: u8 = 30;
/// Any byte of a character beyond ASCII.
pub const HIGH: u8 = 31;
const FIRST_MARK: u8 = 32;
/// A bit for each symbol that is a letter in the shape.
const LETTERS: u64 = (1 << DIGIT) - (1 << LETTER) + (1 << HIGH);
/// A run of one of these counts once: in the text, and in the shape.
const RUNS: u64 = 1 << SPACE | 1 << NEWLINE | 1 << HIGH;
const SHAPE_RUNS: u64 = 1 << LETTER | 1 << DIGIT;
/// Set in the table for the bytes that can start an escape.
const MAY_ESCAPE: u8 = 0x80;

const ENTITIES: [(&str, u8); 13] = [
    ("amp;", b'&'),
    ("apos;", b'\''),
    ("colon;", b':'),
    ("grave;", b'`'),
    ("gt;", b'>'),
    ("lpar;", b'('),
    ("lt;", b'<'),
    ("nbsp;", b' '),
    ("newline;", b'\n'),
    ("quot;", b'"'),
    ("rpar;", b')'),
    ("sol;", b'/'),
    ("tab;", b'\t'),
];

/// By byte.
pub static SYMBOLS: [u8; 256] = {
    let (mut table, mut next_mark, mut index) = ([0; 256], FIRST_MARK, 0);
    while index < table.len() {
        let byte = index as u8;
        table[index] = match byte {
            b'a'..=b'z' | b'A'..=b'Z' => LETTER + (byte.to_ascii_lowercase() - b'a'),
            b'0'..=b'9' => DIGIT,
            b' ' | b'\t' | 0x0b | 0x0c => SPACE,
            b'\r' | b'\n' => NEWLINE,
            0x80.. => HIGH,
            _ if byte.is_ascii_control() => CONTROL,
            _ => {
                next_mark += 1;
                next_mark - 1
            }
        };
        if matches!(byte, b'%' | b'\\' | b'&' | 0xef) {
            table[index] |= MAY_ESCAPE;
        }
        index += 1;
    }
    table
};

/// Up to [`BLOCK`] symbols. The last block of a value ends in the edge.
pub struct Block {
    pub symbols: [u8; 32],
    pub length: usize,
    /// What each is in the shape, and a bit for each that does not only continue a run there.
    pub marks: [u8; 32],
    pub in_shape: u32,
}

impl Block {
    /// Takes one off `rest`. `last` is the symbol before it.
    #[inline(always)]
    pub fn read(rest: &mut &[u8], mut last: u8) -> Self {
        let mut block = Self { symbols: [EDGE; _], length: 0, marks: [EDGE; _], in_shape: 0 };
        let mut last_mark = mark_of(last);
        while block.length < BLOCK {
            let symbol = next(rest);
            if (RUNS & 1 << last) >> symbol & 1 != 0 {
                continue;
            }
            let mark = mark_of(symbol);
            block.in_shape |=
                u32::from((SHAPE_RUNS & 1 << last_mark) >> mark & 1 == 0) << block.length;
            (block.symbols[block.length], block.marks[block.length]) = (symbol, mark);
            (last, last_mark, block.length) = (symbol, mark, block.length + 1);
            if symbol == EDGE {
                break;
            }
        }
        block
    }
}

/// Takes the next symbol off `rest`. At the end, that is the edge.
#[inline(always)]
pub fn next(rest: &mut &[u8]) -> u8 {
    let Some((&byte, after)) = rest.split_first() else { return EDGE };
    let mut symbol = SYMBOLS[usize::from(byte)];
    *rest = after;
    if symbol & MAY_ESCAPE != 0 {
        (symbol, *rest) = unescape(byte, after);
    }
    symbol
}

/// What a symbol is in the shape.
#[inline(always)]
pub fn mark_of(symbol: u8) -> u8 {
    std::hint::select_unpredictable(LETTERS >> symbol & 1 != 0, LETTER, symbol)
}

/// What an escape stands for may start another, as in `%2527`.
#[inline(never)]
fn unescape(mut byte: u8, mut rest: &[u8]) -> (u8, &[u8]) {
    while let Some((code, after)) = escape(byte, rest) {
        rest = after;
        byte = match code {
            // Full-width forms, which some servers take for ASCII.
            0xff01..=0xff5e => (code - 0xfee0) as u8,
            _ => code.min(0x80) as u8,
        };
    }
    (SYMBOLS[usize::from(byte)] & !MAY_ESCAPE, rest)
}

/// The code of the escape that begins with `start` and goes on in `rest`, and what follows it.
fn escape(start: u8, rest: &[u8]) -> Option<(u32, &[u8])> {
    match (start, rest) {
        (b'%' | b'\\', [b'u' | b'U', digits @ ..]) => number(digits, 16, 4, 4),
        (b'\\', [b'x' | b'X', digits @ ..]) | (b'%', digits) => number(digits, 16, 2, 2),
        (b'&', [b'#', reference @ ..]) => {
            let (code, after) = match reference {
                [b'x' | b'X', digits @ ..] => number(digits, 16, 1, 7)?,
                digits => number(digits, 10, 1, 7)?,
            };
            Some((code, after.strip_prefix(b";").unwrap_or(after)))
        }
        (b'&', _) if rest.iter().take("newline;".len()).any(|&byte| byte == b';') => {
            ENTITIES.iter().find_map(|&(name, byte)| {
                let (written, after) = rest.split_at_checked(name.len())?;
                written.eq_ignore_ascii_case(name.as_bytes()).then_some((byte.into(), after))
            })
        }
        (0xef, [0xbc, low @ 0x81..=0xbf, after @ ..]) => Some((0xfe80 + u32::from(*low), after)),
        (0xef, [0xbd, low @ 0x80..=0x9e, after @ ..]) => Some((0xfec0 + u32::from(*low), after)),
        _ => None,
    }
}

fn number(text: &[u8], radix: u32, fewest: usize, most: usize) -> Option<(u32, &[u8])> {
    let digits = text.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
    let (count, code) =
        digits.fold((0, 0), |(count, code), digit| (count + 1, code * radix + digit));
    (count >= fewest).then(|| (code, &text[count..]))
}
