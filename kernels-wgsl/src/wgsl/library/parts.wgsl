
// A significand whose top bit is set, and that bit's biased exponent.
struct Parts { significand: Bits, exponent: i32 }

struct Wide { high: Bits, low: Bits }

fn unpack(x: Bits) -> Parts {
    let field = i32(magnitude(x) >> FRACTION);
    let significand = (x & (LEAST_NORMAL - 1)) | select(LEAST_NORMAL, Bits(0), field == 0);
    let zeros = leading_zeros(significand | 1);
    return Parts(significand << zeros, max(field, 1) + i32(WIDTH - 1u - FRACTION) - i32(zeros));
}

// Rounds to nearest even. The significand's last bit stands for any that were dropped before.
fn pack(x: Parts) -> Bits {
    const SPARE = WIDTH - 1u - FRACTION;
    let halfway = Bits(1) << (SPARE - 1u);
    let shifted = shift_right(Wide(0, x.significand), u32(max(1 - x.exponent, 0))).low;
    let kept = shifted >> SPARE;
    let rounded = kept + Bits((shifted & (2 * halfway - 1)) + (kept & 1) > halfway);
    return select((Bits(max(x.exponent - 1, 0)) << FRACTION) + rounded, INFINITE, x.exponent > 2 * BIAS);
}

// Sets the last bit if any that it drops is set.
fn shift_right(x: Wide, count: u32) -> Wide {
    let far = count >= WIDTH;
    let high = select(x.high, Bits(0), far);
    let low = select(x.low, x.high | Bits(x.low != 0), far);
    let rest = min(select(count, count - WIDTH, far), WIDTH - 1u);
    let dropped = (low << 1u) << (WIDTH - 1u - rest);
    return Wide(high >> rest, ((high << 1u) << (WIDTH - 1u - rest)) | (low >> rest) | Bits(dropped != 0));
}

fn from_whole(size: Bits, negative: bool) -> Bits {
    let zeros = leading_zeros(size | 1);
    let float = pack(Parts(size << zeros, BIAS + i32(WIDTH - 1u - zeros)));
    return select(float | select(Bits(0), SIGN, negative), Bits(0), size == 0);
}

fn from_signed(x: Bits) -> Bits {
    return from_whole(select(x, 0 - x, x >= SIGN), x >= SIGN);
}

fn from_unsigned(x: Bits) -> Bits {
    return from_whole(x, false);
}

// Truncates a float that fits.
fn to_whole(x: Bits) -> Bits {
    let parts = unpack(x);
    let dropped = u32(clamp(BIAS + i32(WIDTH - 1u) - parts.exponent, 0, i32(WIDTH - 1u)));
    let size = select(parts.significand >> dropped, Bits(0), parts.exponent < BIAS);
    return select(size, 0 - size, x >= SIGN);
}
