use skudo_sku::DType;

/// The bits of the wrapping product of row-major integer matrices: `a` is `m` by `k`, and `b` is `k` by `n`.
pub fn matmul(dtype: DType, a: &[u64], b: &[u64], [m, k, n]: [usize; 3]) -> Vec<u64> {
    let mut product = Vec::new();
    for row in 0..m {
        for column in 0..n {
            let terms = (0..k).map(|term| a[row * k + term].wrapping_mul(b[term * n + column]));
            // The low bits of a sum or a product depend only on its operands' low bits, whatever their sign.
            product.push(dtype.truncate(terms.fold(0, u64::wrapping_add)));
        }
    }
    product
}
