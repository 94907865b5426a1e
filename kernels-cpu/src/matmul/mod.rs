//! Integer matrix products.
//!
//! Sums wrap, so they do not depend on the order of their terms, or on a sign unless they are wider than those.
//! The routines are written once over
//! an `Arithmetic`, and compiled for each element width and instruction set. `blocking` chooses among them, for the
//! product and for its transpose. `product` feeds the chosen one blocks, which it packs on the stack where that pays.

mod arithmetic;
mod block;
mod blocking;
mod byte_dots;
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
mod widening;

use skudo_graph::{
    Graph,
    backend::{Kernel, Launch},
};
use skudo_sku::{MatmulSpace, OUT, Result};

use self::{product::Product, routines::Routines};
use crate::{Isa, copy::Copier};

/// The kernel for this space.
pub fn choose(
    isa: Isa,
    graph: &Graph,
    space: &MatmulSpace,
    copier: Copier,
    threads: usize,
) -> Box<dyn Kernel> {
    let [a, b] = [graph.inputs[0], graph.inputs[1]];
    let routines = match graph.dtype(graph.outputs[0]) == a {
        true => [Routines::within(isa, a.size()); 2],
        false => {
            [[a, b], [b, a]].map(|dtypes| Routines::widening(isa, dtypes.map(|dtype| dtype.is_signed_int())))
        }
    };
    Box::new(Product::new(&routines, space, copier, threads))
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
