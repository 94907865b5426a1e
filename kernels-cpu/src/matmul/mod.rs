//! Integer matrix products.
//!
//! Sums wrap, so they do not depend on a sign or on the order of their terms. The routines are written once over
//! an `Arithmetic`, and compiled for each element width and instruction set. `blocking` chooses among them, for the
//! product and for its transpose. `product` feeds the chosen one blocks, which it packs on the stack where that pays.

mod arithmetic;
mod block;
mod blocking;
mod dots;
mod product;
mod registers;
mod routines;
mod scalar;
mod shallow;
#[cfg(target_arch = "x86_64")]
mod sse2;
mod tiles;
#[cfg(target_arch = "x86_64")]
mod vnni;

use skudo_graph::backend::{Kernel, Launch};
use skudo_sku::{DType, MatmulSpace, OUT, Result};

use self::{product::Product, routines::Routines};
use crate::{Isa, copy::Copier};

/// The kernel for this space.
pub fn choose(
    isa: Isa,
    dtype: DType,
    space: &MatmulSpace,
    copier: Copier,
    threads: usize,
) -> Box<dyn Kernel> {
    Box::new(Product::new(&Routines::within(isa, dtype.size()), space, copier, threads))
}

impl Kernel for Product {
    unsafe fn launch(&self, launch: &Launch<'_>) -> Result<()> {
        let starts = [0, 1, OUT].map(|operand| launch.operands[operand].pointer().unwrap_or_default());
        // SAFETY: the caller's promise, and that of `Backend::prepare_matmul`.
        unsafe { self.run(starts, launch.serial) };
        Ok(())
    }

    fn loop_shape(&self) -> String {
        self.to_string()
    }

    fn source(&self) -> String {
        "out[row, column] = wrapping sum over term of a[row, term] * b[term, column]\n".to_owned()
    }
}
