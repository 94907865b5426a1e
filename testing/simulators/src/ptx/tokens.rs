//! Splitting PTX into words, punctuation and operands.

use super::invalid;
use crate::machine::Result;

#[derive(Clone, Copy, Debug)]
pub enum Literal {
    Integer(u64),
    /// The bits after `0f`.
    Single(u32),
    /// The bits after `0d`.
    Double(u64),
}

#[derive(Debug)]
pub enum Operand<'a> {
    Name(&'a str),
    Literal(Literal),
    Address { base: &'a str, offset: u64 },
    Vector(Vec<Operand<'a>>),
}

pub struct Tokens<'a> {
    rest: &'a str,
    /// The next token, which is empty at the end.
    ahead: &'a str,
    ahead_line: u32,
    /// The line of the token last taken.
    pub line: u32,
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%' | b'.')
}

impl<'a> Tokens<'a> {
    pub fn new(source: &'a str) -> Result<Self> {
        if !source.is_ascii() {
            return Err(invalid("PTX must be ASCII"));
        }
        let mut tokens = Self { rest: source, ahead: "", ahead_line: 1, line: 1 };
        tokens.take();
        Ok(tokens)
    }

    pub fn take(&mut self) -> &'a str {
        self.line = self.ahead_line;
        self.skip_blanks();
        let len = match self.rest.as_bytes() {
            [] => 0,
            [b'"', ..] => self.rest[1..].find('"').map_or(1, |end| end + 2),
            bytes => bytes.iter().take_while(|&&byte| is_word_byte(byte)).count().max(1),
        };
        let (next, rest) = self.rest.split_at(len);
        self.rest = rest;
        std::mem::replace(&mut self.ahead, next)
    }

    fn skip_blanks(&mut self) {
        loop {
            let len = match self.rest.as_bytes() {
                [byte, ..] if byte.is_ascii_whitespace() => 1,
                [b'/', b'/', ..] => self.rest.find('\n').unwrap_or(self.rest.len()),
                [b'/', b'*', ..] if self.rest[2..].contains("*/") => {
                    self.rest[2..].find("*/").unwrap_or(0) + 4
                }
                _ => return,
            };
            let (blank, rest) = self.rest.split_at(len);
            self.ahead_line += blank.bytes().filter(|&byte| byte == b'\n').count() as u32;
            self.rest = rest;
        }
    }

    /// Takes the next token if it is `wanted`.
    pub fn accept(&mut self, wanted: &str) -> bool {
        let found = self.ahead == wanted;
        if found {
            self.take();
        }
        found
    }

    pub fn expect(&mut self, wanted: &str) -> Result {
        if self.accept(wanted) {
            Ok(())
        } else {
            Err(invalid(format!("expected `{wanted}`, not `{}`", self.ahead)))
        }
    }

    pub fn name(&mut self) -> Result<&'a str> {
        let token = self.take();
        match token.bytes().next() {
            Some(byte) if is_word_byte(byte) && !byte.is_ascii_digit() && byte != b'.' => Ok(token),
            _ => Err(invalid(format!("expected a name, not `{token}`"))),
        }
    }

    /// A size or a count.
    pub fn count(&mut self) -> Result<u32> {
        u32::try_from(self.integer()?).map_err(|_| invalid("a count is out of range"))
    }

    /// Items between commas, up to and including `end`.
    pub fn list<T>(&mut self, end: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.accept(end) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn operand(&mut self) -> Result<Operand<'a>> {
        if self.accept("{") {
            return self.list("}", Self::scalar).map(Operand::Vector);
        }
        if !self.accept("[") {
            return self.scalar();
        }
        let base = self.name()?;
        let offset = if self.accept("+") { self.integer()? } else { 0 };
        if i32::try_from(offset as i64).is_err() {
            return Err(invalid("an address offset must fit in 32 signed bits"));
        }
        self.expect("]").map(|()| Operand::Address { base, offset })
    }

    fn scalar(&mut self) -> Result<Operand<'a>> {
        match self.ahead.as_bytes() {
            [b'-' | b'0'..=b'9', ..] => self.literal().map(Operand::Literal),
            _ => self.name().map(Operand::Name),
        }
    }

    fn integer(&mut self) -> Result<u64> {
        match self.literal()? {
            Literal::Integer(value) => Ok(value),
            _ => Err(invalid("expected an integer")),
        }
    }

    fn literal(&mut self) -> Result<Literal> {
        let negative = self.accept("-");
        let token = self.take();
        let integer = |digits: &str, radix| {
            let value = u64::from_str_radix(digits.strip_suffix('U').unwrap_or(digits), radix).ok()?;
            Some(Literal::Integer(if negative { value.wrapping_neg() } else { value }))
        };
        let literal = match token.split_at_checked(2) {
            Some(("0f" | "0F", hex)) if hex.len() == 8 && !negative => {
                u32::from_str_radix(hex, 16).ok().map(Literal::Single)
            }
            Some(("0d" | "0D", hex)) if hex.len() == 16 && !negative => {
                u64::from_str_radix(hex, 16).ok().map(Literal::Double)
            }
            Some(("0x" | "0X", hex)) => integer(hex, 16),
            _ => integer(token, if token.starts_with('0') { 8 } else { 10 }),
        };
        literal.ok_or_else(|| invalid(format!("`{token}` is not a number")))
    }
}
