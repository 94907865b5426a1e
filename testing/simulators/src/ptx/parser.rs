//! The structure of a module: its header, its one kernel, and that kernel's statements.

use super::decode::Statement;
use super::invalid;
use super::program::{Guard, Program};
use super::scope::Scope;
use super::tokens::{Operand, Tokens};
use super::types::Type;
use crate::machine::{Kind, Result};

/// The PTX version of an old driver for this GPU: that of CUDA 11.4, or of 11.8, the first that knew sm_89 and sm_90.
fn newest_version(sm: u32) -> (u32, u32) {
    if sm < 89 { (7, 4) } else { (7, 8) }
}

/// Decodes a module for a device of compute capability `sm`.
pub fn parse(source: &str, sm: u32) -> Result<Program> {
    let mut tokens = Tokens::new(source)?;
    let mut scope = Scope::default();
    header(&mut tokens, sm, &mut scope).and_then(|()| kernel(&mut tokens, &mut scope)).map_err(|fault| {
        let text = source.lines().nth(tokens.line as usize - 1).unwrap_or("").trim();
        fault.at(format_args!("line {} `{text}`", tokens.line))
    })?;
    scope.finish()
}

fn header(tokens: &mut Tokens, sm: u32, scope: &mut Scope) -> Result {
    tokens.expect(".version")?;
    let version =
        tokens.take().split_once('.').and_then(|(major, minor)| major.parse().ok().zip(minor.parse().ok()));
    if version.ok_or_else(|| invalid("a malformed version"))? > newest_version(sm) {
        return Err(Kind::CodeTooNew.because("this version needs a newer driver"));
    }
    tokens.expect(".target")?;
    let target = tokens.take().strip_prefix("sm_").and_then(|number| number.parse::<u32>().ok());
    scope.target = target
        .filter(|&target| target <= sm)
        .ok_or_else(|| invalid(format!("sm_{sm} cannot run this target")))?;
    tokens.expect(".address_size")?;
    tokens.expect("64")
}

fn kernel<'a>(tokens: &mut Tokens<'a>, scope: &mut Scope<'a>) -> Result {
    tokens.accept(".visible");
    tokens.expect(".entry")?;
    scope.program.name = tokens.name()?.into();
    tokens.expect("(")?;
    tokens.list(")", |tokens| {
        tokens.expect(".param")?;
        let (name, alignment, len) = variable(tokens)?;
        scope.declare_parameter(name, alignment, len)
    })?;
    if tokens.accept(".maxntid") {
        let extents = tokens.list("{", Tokens::count)?;
        scope.program.max_threads = Some(extents.into_iter().fold(1, u32::saturating_mul));
    } else {
        tokens.expect("{")?;
    }
    while !tokens.accept("}") {
        statement(tokens, scope)?;
    }
    if tokens.take().is_empty() { Ok(()) } else { Err(invalid("text follows the module's one kernel")) }
}

fn declared_type(tokens: &mut Tokens) -> Result<Type> {
    Type::named(tokens.take().strip_prefix('.').ok_or_else(|| invalid("expected a type"))?)
}

fn count_between(tokens: &mut Tokens, open: &str, close: &str) -> Result<Option<u32>> {
    if !tokens.accept(open) {
        return Ok(None);
    }
    let count = tokens.count()?;
    tokens.expect(close).map(|()| Some(count))
}

/// A scalar's or an array's name, alignment and size in bytes.
fn variable<'a>(tokens: &mut Tokens<'a>) -> Result<(&'a str, usize, usize)> {
    let alignment = tokens.accept(".align").then(|| tokens.count()).transpose()?;
    let element = declared_type(tokens)?.bytes();
    let name = tokens.name()?;
    let len = element * count_between(tokens, "[", "]")?.unwrap_or(1) as usize;
    let alignment = alignment.map_or(element, |it| it as usize);
    if len == 0 || !alignment.is_power_of_two() {
        return Err(invalid(format!("`{name}` has no size, or a bad alignment")));
    }
    Ok((name, alignment, len))
}

fn statement<'a>(tokens: &mut Tokens<'a>, scope: &mut Scope<'a>) -> Result {
    if tokens.accept(".reg") {
        let ty = declared_type(tokens)?;
        let declare = |tokens: &mut Tokens<'a>| {
            scope.declare_registers(tokens.name()?, ty, count_between(tokens, "<", ">")?)
        };
        tokens.list(";", declare).map(drop)
    } else if tokens.accept(".shared") {
        let (name, alignment, len) = variable(tokens)?;
        scope.declare_shared(name, alignment, len)?;
        tokens.expect(";")
    } else if tokens.accept(".pragma") {
        tokens.expect("\"nounroll\"")?;
        tokens.expect(";")
    } else {
        instruction_or_label(tokens, scope)
    }
}

fn instruction_or_label<'a>(tokens: &mut Tokens<'a>, scope: &mut Scope<'a>) -> Result {
    let mut guard = None;
    if tokens.accept("@") {
        let negated = tokens.accept("!");
        guard = Some(Guard {
            negated,
            predicate: scope.register(&Operand::Name(tokens.name()?), Type::PRED, false)?,
        });
    }
    let word = tokens.name()?;
    if guard.is_none() && tokens.accept(":") {
        return scope.place_label(word);
    }
    let line = tokens.line;
    let operands = tokens.list(";", Tokens::operand)?;
    Statement { scope, guard, line, operands: &operands }.decode(word)
}
