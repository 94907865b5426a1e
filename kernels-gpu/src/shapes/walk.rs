//! From a unit's number to its place in each buffer, with no division.
//!
//! If `q[k]` is the number divided by the units in one step of axis `k`, the offset is the sum of
//! `q[k] * jump[k]`. Each quotient is one multiplication by a reciprocal that the host works out.

use skudo_graph::{
    primitives::{Int, Lanes},
    program::{Binary, builder, lanes::Recorded},
};
use skudo_sku::MAX_RANK;

use super::params::{Index, index, param};

/// Spaces deeper than this are rare, so their axes are behind a branch.
const USUAL_RANK: usize = 4;

/// The multiplier and shift for [`quotient`]. It is exact for any number and divisor under 2^31.
pub fn reciprocal(divisor: u32) -> [u32; 2] {
    let shift = divisor.next_power_of_two().ilog2();
    [(1u64 << (31 + shift)).div_ceil(divisor.into()) as u32, shift]
}

/// How many whole steps of `axis` come before `unit`.
pub fn quotient(unit: Index, axis: usize) -> Index {
    if axis == 0 { unit } else { divide(unit, [0, 1].map(|part| param!(reciprocals[axis][part]))) }
}

/// Divides by the number that has this [`reciprocal`].
pub fn divide(number: Index, [multiplier, shift]: [Recorded<u32>; 2]) -> Index {
    Index::from_unsigned((number + number).unsigned().binary(Binary::MulHigh, multiplier).shr_each(shift))
}

/// The coordinate of `unit` along one of the two innermost axes.
pub fn coordinate(unit: Index, axis: usize) -> Index {
    quotient(unit, axis) - quotient(unit, axis + 1) * param!(counts[axis])
}

/// The index of `unit` in one buffer, for a space of at most `rank` axes.
pub fn locate(unit: Index, operand: usize, rank: usize) -> Index {
    add_jumps(param!(operand => start), unit, operand, 0..rank)
}

/// The index of `unit` in every buffer, for a space of any rank.
pub fn locate_all(unit: Index, operands: usize) -> Vec<Index> {
    let near: Vec<_> = (0..operands).map(|operand| locate(unit, operand, USUAL_RANK)).collect();
    let places: Vec<_> = near.iter().map(|place| builder::declare(place.0)).collect();
    builder::when(param!(rank).gt(index(USUAL_RANK)).0, || {
        for (operand, &place) in places.iter().enumerate() {
            let far = add_jumps(near[operand], unit, operand, USUAL_RANK..MAX_RANK);
            builder::assign(place, far.0);
        }
    });
    places.into_iter().map(Index::read).collect()
}

fn add_jumps(start: Index, unit: Index, operand: usize, axes: std::ops::Range<usize>) -> Index {
    axes.fold(start, |sum, axis| sum + quotient(unit, axis) * param!(operand => jumps[axis]))
}

#[cfg(test)]
mod tests {
    use super::reciprocal;

    #[test]
    fn a_reciprocal_divides_exactly_next_to_every_boundary() {
        let most = i32::MAX as u32;
        let near_powers = (1..31).flat_map(|bit| [(1 << bit) - 1, 1 << bit, (1 << bit) + 1]);
        for divisor in (1..3000).chain(near_powers).chain([1_000_003, most]) {
            let [multiplier, shift] = reciprocal(divisor);
            let last_multiple = most / divisor * divisor;
            for number in [0, divisor - 1, divisor, last_multiple - 1, last_multiple, most] {
                let scaled = (u64::from(2 * number) * u64::from(multiplier)) >> 32;
                assert_eq!(scaled >> shift, u64::from(number / divisor), "{number} / {divisor}");
            }
        }
    }
}
