//! Expressions such as `maximum(a*b+c,0)`, read straight into a region.
//!
//! ```text
//! sum     = product (("+" | "-") product)*
//! product = factor (("*" | "/") factor)*
//! factor  = "-" factor | "(" sum ")" | name "(" sum ("," sum)* ")" | letter | number
//! ```
//!
//! A reduction or a softmax has axes in the place of any further sums.

use anyhow::{Error, Result, anyhow, ensure};
use skudo::{DType, ElementwiseRegion, OpCategory, OpKind, ReduceKind, RegionBuilder, Value};

use crate::number;

const MAX_BYTES: usize = 16_384;
/// How deep brackets, calls and minus signs may nest. It bounds the parser's stack.
const MAX_DEPTH: usize = 256;

/// The region with an input for each operand: a tensor of its dtype, or without one a scalar.
pub fn parse(text: &str, operands: &[Option<DType>]) -> Result<ElementwiseRegion> {
    ensure!(text.len() <= MAX_BYTES, "an expression has at most {MAX_BYTES} bytes, not {}", text.len());
    ensure!(operands.len() <= 26, "an expression has at most 26 operands, a to z");
    let region = &RegionBuilder::new();
    let inputs =
        operands.iter().map(|dtype| dtype.map_or_else(|| region.scalar(), |dtype| region.input(dtype)));
    let (inputs, used) = (inputs.collect(), vec![false; operands.len()]);
    let of_numbers = dtype_of_numbers(text, operands.iter().copied());
    let mut parser = Parser { text, at: 0, region, inputs, used, of_numbers };
    let result = parser.sum(0)?;
    if parser.peek().is_some() {
        return Err(parser.expected("one of + - * /"));
    }
    match ('a'..='z').zip(parser.used).find(|(_, used)| !used) {
        Some((letter, _)) => Err(anyhow!("operand {letter} is given, but the expression does not use it")),
        None => Ok(region.finish(&[result])?),
    }
}

/// The dtype to read numbers for, since a region gives each its own only later. All but f64 read them alike.
pub fn dtype_of_numbers(text: &str, operands: impl Iterator<Item = Option<DType>>) -> DType {
    let dtypes = operands.flatten().chain(text.contains("f64").then_some(DType::F64));
    dtypes.max_by_key(|&dtype| (dtype == DType::F64, dtype.is_float())).unwrap_or(DType::F32)
}

struct Parser<'a> {
    text: &'a str,
    /// Only ASCII is ever passed over, so this counts characters as well as bytes.
    at: usize,
    region: &'a RegionBuilder,
    inputs: Vec<Value<'a>>,
    used: Vec<bool>,
    of_numbers: DType,
}

impl<'a> Parser<'a> {
    fn sum(&mut self, depth: usize) -> Result<Value<'a>> {
        let mut sum = self.product(depth)?;
        while let Some(sign) = self.eat("+-") {
            let (at, term) = (self.at - 1, self.product(depth)?);
            sum = self.step(at, if sign == '+' { sum + term } else { sum - term })?;
        }
        Ok(sum)
    }

    fn product(&mut self, depth: usize) -> Result<Value<'a>> {
        let mut product = self.factor(depth)?;
        while let Some(sign) = self.eat("*/") {
            let (at, factor) = (self.at - 1, self.factor(depth)?);
            product = self.step(at, if sign == '*' { product * factor } else { product / factor })?;
        }
        Ok(product)
    }

    fn factor(&mut self, depth: usize) -> Result<Value<'a>> {
        self.peek();
        let (at, word) = (self.at, self.word());
        if depth > MAX_DEPTH {
            Err(fault(at, format!("an expression nests at most {MAX_DEPTH} deep")))
        } else if number::is_number(word) {
            // The sign is part of the number, since i8 holds -128 but not 128.
            self.at += word.len();
            let number =
                number::parse(word, self.of_numbers).map_err(|error| fault(at, error.to_string()))?;
            Ok(self.region.constant(number))
        } else if self.eat("-").is_some() {
            let operand = self.factor(depth + 1)?;
            self.step(at, -operand)
        } else if self.eat("(").is_some() {
            let inner = self.sum(depth + 1)?;
            self.eat(")").map(|_| inner).ok_or_else(|| self.expected("`)`"))
        } else if word.is_empty() {
            Err(self.expected("an operand, a number, a call or `(`"))
        } else {
            self.at += word.len();
            if self.eat("(").is_some() { self.call(at, word, depth) } else { self.operand(at, word) }
        }
    }

    fn call(&mut self, at: usize, name: &str, depth: usize) -> Result<Value<'a>> {
        let op = name.parse::<OpKind>().map_err(|unknown| fault(at, unknown.to_string()))?;
        let mut arguments = vec![self.sum(depth + 1)?];
        if matches!(op.category(), OpCategory::Reduction | OpCategory::Softmax) {
            return self.over_axes(at, op, arguments);
        }
        while self.eat(",)").ok_or_else(|| self.expected("`,` or `)`"))? == ',' {
            arguments.push(self.sum(depth + 1)?);
        }
        self.step(at, self.region.apply(op, &arguments))
    }

    /// The rest of a call whose operand is followed by any axes.
    fn over_axes(&mut self, at: usize, op: OpKind, mut operands: Vec<Value<'a>>) -> Result<Value<'a>> {
        let mut axes = Vec::new();
        while self.eat(",)").ok_or_else(|| self.expected("`,` or `)`"))? == ',' {
            self.peek();
            axes.push(self.word().parse::<isize>().map_err(|_| self.expected("an axis, such as -1"))?);
            self.at += self.word().len();
        }
        operands.extend((op == ReduceKind::Var.into()).then(|| self.region.constant(0)));
        let value = match axes[..] {
            [] => self.region.apply(op, &operands),
            _ => self.region.apply_over(op, &axes[..], &operands),
        };
        self.step(at, value)
    }

    fn operand(&mut self, at: usize, word: &str) -> Result<Value<'a>> {
        let &[letter @ b'a'..=b'z'] = word.as_bytes() else {
            return Err(fault(at, format!("`{word}` is not a number, an operand from a to z, or a call")));
        };
        let (index, given) = (usize::from(letter - b'a'), self.inputs.len());
        if index >= given {
            return Err(fault(at, format!("{word} is operand {}, but only {given} are given", index + 1)));
        }
        self.used[index] = true;
        Ok(self.inputs[index])
    }

    /// The value of the step that was just added, unless the region refused it.
    fn step(&self, at: usize, value: Value<'a>) -> Result<Value<'a>> {
        self.region.check().map(|()| value).map_err(|error| match error {
            skudo::Error::Step { op, cause, .. } if !cause.to_string().starts_with(op) => {
                fault(at, format!("{op}: {cause}"))
            }
            skudo::Error::Step { cause, .. } => fault(at, cause.to_string()),
            other => other.into(),
        })
    }

    /// The name or number that comes next, with any minus sign before it.
    fn word(&self) -> &'a str {
        let rest = &self.text[self.at..];
        let is_numeric = rest.trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit() || c == '.');
        let belongs = |index: usize, c: char| match c {
            '-' if index == 0 => true,
            '-' | '+' => is_numeric && rest[..index].ends_with(['e', 'E']),
            _ => c.is_ascii_alphanumeric() || c == '_' || c == '.',
        };
        let end = rest.char_indices().find(|&(index, c)| !belongs(index, c));
        end.map_or(rest, |(end, _)| &rest[..end])
    }

    /// Passes over white space, and shows what follows.
    fn peek(&mut self) -> Option<char> {
        let rest = self.text[self.at..].trim_ascii_start();
        self.at = self.text.len() - rest.len();
        rest.chars().next()
    }

    fn eat(&mut self, any_of: &str) -> Option<char> {
        self.peek().filter(|&next| any_of.contains(next)).inspect(|_| self.at += 1)
    }

    fn expected(&mut self, what: &str) -> Error {
        let found = self.peek().map_or("the end".to_owned(), |next| format!("`{next}`"));
        fault(self.at, format!("expected {what}, but found {found}"))
    }
}

fn fault(at: usize, cause: String) -> Error {
    anyhow!("at character {} of the expression: {cause}", at + 1)
}
