
// IEEE 754 arithmetic in integers, which no GPU flushes or approximates.

fn wide_product(x: Bits, y: Bits) -> Wide {
    const HALF = WIDTH / 2u;
    let low_half = ~Bits(0) >> HALF;
    let first = (x >> HALF) * (y & low_half) + (((x & low_half) * (y & low_half)) >> HALF);
    let second = (x & low_half) * (y >> HALF) + (first & low_half);
    return Wide((x >> HALF) * (y >> HALF) + (first >> HALF) + (second >> HALF), x * y);
}

fn negated_if(x: Wide, negate: bool) -> Wide {
    return Wide(select(x.high, ~x.high + Bits(x.low == 0), negate), select(x.low, 0 - x.low, negate));
}

// x * y + z, for finite operands and a product that is not zero.
fn finite_fma(x: Bits, y: Bits, z: Bits) -> Bits {
    let a = unpack(x);
    let b = unpack(y);
    let c = unpack(z);
    // Both terms have their units four bits from the top, which leaves room for carries and a sign.
    let product_exponent = a.exponent + b.exponent - BIAS;
    let exponent = select(max(product_exponent, c.exponent), product_exponent, c.significand == 0);
    let product = shift_right(wide_product(a.significand, b.significand >> 2u), u32(exponent - product_exponent));
    let aligned = shift_right(Wide(c.significand >> 3u, 0), u32(max(exponent - c.exponent, 0)));
    let addend = negated_if(aligned, (x ^ y ^ z) >= SIGN);
    let low = product.low + addend.low;
    let high = product.high + addend.high + Bits(low < addend.low);
    let sum = negated_if(Wide(high, low), high >= SIGN);

    let short = sum.high == 0;
    let top = select(sum.high, sum.low, short);
    let below = select(sum.low, Bits(0), short);
    let zeros = leading_zeros(top | 1);
    let significand = (top << zeros) | ((below >> 1u) >> (WIDTH - 1u - zeros)) | Bits((below << zeros) != 0);
    let size = pack(Parts(significand, exponent + 3 - i32(select(zeros, zeros + WIDTH, short))));
    return select(size | ((x ^ y ^ high) & SIGN), Bits(0), top == 0);
}

fn exact_fma(x: Bits, y: Bits, z: Bits) -> Bits {
    let sign = (x ^ y) & SIGN;
    let zero = (magnitude(x) == 0) | (magnitude(y) == 0);
    let infinite = (magnitude(x) == INFINITE) | (magnitude(y) == INFINITE);
    let invalid = !ordered(x, y) | !ordered(z, z) | (infinite & (zero | ((z ^ sign) == (SIGN | INFINITE))));
    var result = select(finite_fma(x, y, z), z, zero | (magnitude(z) == INFINITE));
    result = select(result, z & sign, zero & (magnitude(z) == 0));
    return select(select(result, sign | INFINITE, infinite), ~SIGN, invalid);
}

fn exact_add(x: Bits, y: Bits) -> Bits {
    return exact_fma(x, ONE, y);
}

fn exact_sub(x: Bits, y: Bits) -> Bits {
    return exact_fma(y, SIGN | ONE, x);
}

fn exact_mul(x: Bits, y: Bits) -> Bits {
    return exact_fma(x, y, SIGN);
}

fn exact_div(x: Bits, y: Bits) -> Bits {
    let a = unpack(x);
    let b = unpack(y);
    let under_one = a.significand < b.significand;
    let divisor = b.significand >> 2u;
    var rest = a.significand >> select(2u, 1u, under_one);
    var quotient = Bits(0);
    for (var bit = 0u; bit < FRACTION + 2u; bit++) {
        let fits = rest >= divisor;
        quotient = (quotient << 1u) | Bits(fits);
        rest = select(rest, rest - divisor, fits) << 1u;
    }
    let significand = (quotient << (WIDTH - FRACTION - 2u)) | Bits(rest != 0);
    let size = pack(Parts(significand, a.exponent - b.exponent + BIAS - i32(under_one)));

    let zero = (magnitude(x) == 0) | (magnitude(y) == INFINITE);
    let infinite = (magnitude(x) == INFINITE) | (magnitude(y) == 0);
    let result = select(select(size, Bits(0), zero), INFINITE, infinite) | ((x ^ y) & SIGN);
    return select(result, ~SIGN, !ordered(x, y) | (zero & infinite));
}

// The restoring method, one bit at a step. A 1 lies four bits from the top.
fn exact_sqrt(x: Bits) -> Bits {
    let parts = unpack(x);
    let exponent = parts.exponent - BIAS;
    var rest = parts.significand >> (3u - u32(exponent & 1));
    var root = Bits(0);
    var weight = Bits(1) << (WIDTH - 4u);
    for (var bit = 0u; bit < FRACTION + 2u; bit++) {
        let trial = 2 * root + weight;
        root |= select(Bits(0), weight, rest >= trial);
        rest = select(rest, rest - trial, rest >= trial) << 1u;
        weight >>= 1u;
    }
    let size = pack(Parts((root << 3u) | Bits(rest != 0), (exponent >> 1u) + BIAS));
    return select(select(size, ~SIGN, x > INFINITE), x, (magnitude(x) == 0) | (x == INFINITE));
}
