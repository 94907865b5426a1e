//! `setp`. A relation is the set of outcomes for which it holds.

use super::float::Float;
use super::{Form, form};
use crate::ptx::types::{Class, Type};

const UNORDERED: u64 = 1 << 0;
const LESS: u64 = 1 << 1;
const EQUAL: u64 = 1 << 2;
const GREATER: u64 = 1 << 3;

pub fn form_of(name: &str, ty: Type) -> Option<Form> {
    let relation = relation(name, ty.class)?;
    let (types, width) = ([Type::PRED, ty, ty], ty.width());
    match (ty.class, ty.bits) {
        (Class::Float, 32) => form(&types, move |[a, b, ..]| holds(relation, f32::read(a), f32::read(b))),
        (Class::Float, _) => form(&types, move |[a, b, ..]| holds(relation, f64::read(a), f64::read(b))),
        _ => form(&types, move |[a, b, ..]| holds(relation, width.rank(a), width.rank(b))),
    }
}

fn relation(name: &str, class: Class) -> Option<u64> {
    use Class::{Float, Signed, Unsigned};
    Some(match (name, class) {
        ("eq", _) => EQUAL,
        ("ne", _) => LESS | GREATER,
        ("lt", Unsigned | Signed | Float) | ("lo", Unsigned) => LESS,
        ("le", Unsigned | Signed | Float) | ("ls", Unsigned) => LESS | EQUAL,
        ("gt", Unsigned | Signed | Float) | ("hi", Unsigned) => GREATER,
        ("ge", Unsigned | Signed | Float) | ("hs", Unsigned) => GREATER | EQUAL,
        ("equ" | "neu" | "ltu" | "leu" | "gtu" | "geu", Float) => relation(&name[..2], class)? | UNORDERED,
        ("num", Float) => LESS | EQUAL | GREATER,
        ("nan", Float) => UNORDERED,
        _ => return None,
    })
}

#[inline(always)]
fn holds<T: PartialOrd>(relation: u64, a: T, b: T) -> u64 {
    let outcome = if a < b {
        LESS
    } else if a > b {
        GREATER
    } else if a == b {
        EQUAL
    } else {
        UNORDERED
    };
    u64::from(relation & outcome != 0)
}
