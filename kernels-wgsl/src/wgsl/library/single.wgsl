alias Bits = u32;
alias Signed = i32;
const WIDTH = 32u;
const FRACTION = 23u;
const BIAS = 127i;
const SIGN = 0x80000000u;
const INFINITE = 0x7f800000u;
const ONE = 0x3f800000u;
const LEAST_NORMAL = 0x800000u;

fn leading_zeros(x: Bits) -> u32 {
    return countLeadingZeros(x);
}
