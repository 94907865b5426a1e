//! Integer arithmetic, logic, shifts and bit fields.

use super::{Form, form};
use crate::ptx::types::Class::{Bits, Predicate, Signed, Unsigned};
use crate::ptx::types::Type;

/// The manual leaves division by zero to the machine.
const JUNK_QUOTIENT: u64 = 0xdead_beef_dead_beef;

pub fn form_of(name: &[&str], ty: Type) -> Option<Form> {
    arithmetic(name, ty).or_else(|| logic(name, ty))
}

fn arithmetic(name: &[&str], ty: Type) -> Option<Form> {
    if !ty.is_integer() {
        return None;
    }
    let (width, bits) = (ty.width(), ty.bits);
    let wide = Type { bits: bits * 2, ..ty };
    let product = move |a, b| width.extend(a).wrapping_mul(width.extend(b));
    let divide = move |division: fn(i128, i128) -> Option<i128>| {
        form(&[ty; 3], move |[a, b, ..]| {
            division(width.value(a), width.value(b)).map_or(JUNK_QUOTIENT, |it| it as u64)
        })
    };
    match name {
        ["add"] => form(&[ty; 3], |[a, b, ..]| a.wrapping_add(b)),
        ["sub"] => form(&[ty; 3], |[a, b, ..]| a.wrapping_sub(b)),
        ["mul", "lo"] => form(&[ty; 3], |[a, b, ..]| a.wrapping_mul(b)),
        ["mul", "hi"] if bits < 64 => form(&[ty; 3], move |[a, b, ..]| product(a, b) >> bits),
        ["mul", "hi"] => {
            form(&[ty; 3], move |[a, b, ..]| (width.value(a).wrapping_mul(width.value(b)) >> 64) as u64)
        }
        ["mul", "wide"] if bits < 64 => form(&[wide, ty, ty], move |[a, b, ..]| product(a, b)),
        ["mad", "lo"] => form(&[ty; 4], |[a, b, c, _]| a.wrapping_mul(b).wrapping_add(c)),
        ["mad", "wide"] if bits < 64 => {
            form(&[wide, ty, ty, wide], move |[a, b, c, _]| product(a, b).wrapping_add(c))
        }
        ["dp4a", first @ ("s32" | "u32")] if bits == 32 => {
            let signs = [*first == "s32", ty.is_signed()];
            form(&[Type::U32; 4], move |[a, b, c, _]| {
                let product = |bit| extract(a, bit, 8, signs[0]).wrapping_mul(extract(b, bit, 8, signs[1]));
                [0, 8, 16, 24].map(product).into_iter().fold(c, u64::wrapping_add)
            })
        }
        ["div"] => divide(i128::checked_div),
        // The sign of a signed remainder is the machine's choice.
        ["rem"] if !ty.is_signed() => divide(i128::checked_rem),
        ["min"] => form(&[ty; 3], move |[a, b, ..]| if width.rank(a) < width.rank(b) { a } else { b }),
        ["max"] => form(&[ty; 3], move |[a, b, ..]| if width.rank(a) > width.rank(b) { a } else { b }),
        ["neg"] if ty.is_signed() => form(&[ty; 2], |[a, ..]| a.wrapping_neg()),
        ["abs"] if ty.is_signed() => form(&[ty; 2], move |[a, ..]| (width.extend(a) as i64).unsigned_abs()),
        _ => None,
    }
}

fn logic(name: &[&str], ty: Type) -> Option<Form> {
    let width = ty.width();
    let shift = [ty, ty, Type::U32];
    match (name, ty.class, ty.bits) {
        (["and"], Bits | Predicate, _) => form(&[ty; 3], |[a, b, ..]| a & b),
        (["or"], Bits | Predicate, _) => form(&[ty; 3], |[a, b, ..]| a | b),
        (["xor"], Bits | Predicate, _) => form(&[ty; 3], |[a, b, ..]| a ^ b),
        (["not"], Bits | Predicate, _) => form(&[ty; 2], |[a, ..]| !a),
        (["shl"], Bits, _) => form(&shift, |[a, b, ..]| a.unbounded_shl(b as u32)),
        (["shr"], Bits | Unsigned, _) => {
            form(&shift, move |[a, b, ..]| (a & width.mask).unbounded_shr(b as u32))
        }
        (["shr"], Signed, _) => {
            form(&shift, move |[a, b, ..]| (width.extend(a) as i64).unbounded_shr(b as u32) as u64)
        }
        (["bfe"], Unsigned | Signed, 32..) => {
            form(&[ty, ty, Type::U32, Type::U32], move |[a, start, len, _]| {
                extract(width.extend(a), start as u8, len as u8, ty.is_signed())
            })
        }
        (["bfi"], Bits, 32..) => form(&[ty, ty, ty, Type::U32, Type::U32], |[a, b, start, len]| {
            insert(a, b, start as u8, len as u8)
        }),
        (["prmt"], Bits, 32) => form(&[ty; 4], |[a, b, selectors, _]| permute(a, b, selectors)),
        _ => None,
    }
}

#[inline(always)]
fn low_bits(len: u8) -> u64 {
    !u64::MAX.unbounded_shl(len.into())
}

#[inline(always)]
fn extract(extended: u64, start: u8, len: u8, signed: bool) -> u64 {
    if !signed {
        return extended.unbounded_shr(start.into()) & low_bits(len);
    }
    let spare = 64u32.saturating_sub(len.into());
    (extended as i64).unbounded_shr(start.into()).unbounded_shl(spare).unbounded_shr(spare) as u64
}

#[inline(always)]
fn insert(field: u64, base: u64, start: u8, len: u8) -> u64 {
    let mask = low_bits(len).unbounded_shl(start.into());
    base & !mask | field.unbounded_shl(start.into()) & mask
}

/// Each nibble picks one of eight bytes, and its top bit asks for that byte's sign instead.
#[inline(always)]
fn permute(low: u64, high: u64, selectors: u64) -> u64 {
    let bytes = high << 32 | low & 0xffff_ffff;
    (0..4).fold(0, |result, index| {
        let selector = selectors >> (4 * index);
        let byte = bytes >> (8 * (selector & 7)) & 0xff;
        result | if selector & 8 == 0 { byte } else { (byte >> 7) * 0xff } << (8 * index)
    })
}
