//! `cvt` to and from pairs of 8-bit floats. Rounding searches the format's values, so it shares no method with skudo's.

use crate::machine::Result;
use crate::ptx::lanes::{Operation, lanewise};
use crate::ptx::{float16, invalid};

const NAN: u8 = 0x7f;
const SIGN: u8 = 0x80;

#[derive(Clone, Copy)]
pub struct Format {
    fraction_bits: i32,
    bias: i32,
    largest: u8,
}

impl Format {
    pub fn of_pair(name: &str, target: u32) -> Result<Self> {
        match name {
            _ if target < 89 => Err(invalid("8-bit floats need a target of sm_89 or later")),
            "e4m3x2" => Ok(Self { fraction_bits: 3, bias: 7, largest: 0x7e }),
            "e5m2x2" => Ok(Self { fraction_bits: 2, bias: 15, largest: 0x7b }),
            _ => Err(invalid(format!("`{name}` is not a pair of 8-bit floats"))),
        }
    }

    /// Rounds two f32s, the first into the upper byte, and saturates.
    pub fn narrowing(self) -> Operation {
        let values: Vec<_> = (0..=self.largest).map(|code| self.value(code)).collect();
        let ties: Vec<_> = values.windows(2).map(|two| two[0].midpoint(two[1])).collect();
        let narrow = move |bits: u64| {
            let single = f32::from_bits(bits as u32);
            let below = ties.partition_point(|&tie| tie < single.abs());
            let code = below + usize::from(ties.get(below) == Some(&single.abs()) && below % 2 == 1);
            u64::from(if single.is_nan() { NAN } else { code as u8 | (bits >> 24) as u8 & SIGN })
        };
        lanewise(move |[high, low, ..]| narrow(high) << 8 | narrow(low))
    }

    /// Gives two f16s.
    pub fn widening(self) -> Operation {
        let widen = move |bits: u64| u64::from(float16::narrow(self.value(bits as u8)));
        lanewise(move |[pair, ..]| widen(pair >> 8) << 16 | widen(pair))
    }

    fn value(self, byte: u8) -> f32 {
        let (code, one) = (i32::from(byte & !SIGN), 1 << self.fraction_bits);
        let (exponent, fraction) = (code / one, code % one);
        let magnitude = match exponent {
            0 => fraction as f32 * 2f32.powi(1 - self.bias - self.fraction_bits),
            _ if code <= self.largest.into() => {
                (one + fraction) as f32 * 2f32.powi(exponent - self.bias - self.fraction_bits)
            }
            _ if fraction == 0 => f32::INFINITY,
            _ => f32::NAN,
        };
        if byte & SIGN == 0 { magnitude } else { -magnitude }
    }
}
