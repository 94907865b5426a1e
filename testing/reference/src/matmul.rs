use skudo_sku::{DType, Scalar};

/// The bits of the wrapping product of row-major integer matrices, given the dtypes of `a`, `b` and the result. `a` is `m`
/// by `k`, and `b` is `k` by `n`.
pub fn matmul(dtypes: [DType; 3], a: &[u64], b: &[u64], [m, k, n]: [usize; 3]) -> Vec<u64> {
    let extended = |bits: &[u64], dtype| {
        let whole =
            |&bits| if let Scalar::Int(whole) = Scalar::from_bits(bits, dtype) { whole as u64 } else { 0 };
        bits.iter().map(whole).collect::<Vec<_>>()
    };
    let (a, b, mut product) = (extended(a, dtypes[0]), extended(b, dtypes[1]), Vec::new());
    for row in 0..m {
        for column in 0..n {
            let terms = (0..k).map(|term| a[row * k + term].wrapping_mul(b[term * n + column]));
            product.push(dtypes[2].truncate(terms.fold(0, u64::wrapping_add)));
        }
    }
    product
}
