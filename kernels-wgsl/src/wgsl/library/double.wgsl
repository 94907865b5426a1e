alias Bits = u64;
alias Signed = i64;
const WIDTH = 64u;
const FRACTION = 52u;
const BIAS = 1023i;
const SIGN = 0x8000000000000000lu;
const INFINITE = 0x7ff0000000000000lu;
const ONE = 0x3ff0000000000000lu;
const LEAST_NORMAL = 0x10000000000000lu;

// SPIR-V counts only in 32 bits.
fn leading_zeros(x: Bits) -> u32 {
    let high = u32(x >> 32u);
    return select(countLeadingZeros(high), 32u + countLeadingZeros(u32(x)), high == 0u);
}
