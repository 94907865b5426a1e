use skudo_graph::{
    Graph,
    program::{Expr, Program, builder},
};

use super::{
    Dialect, LoopShape, batch,
    chunk::Chunks,
    linear, matmul,
    params::{self, Index},
    rows, sums, tiles, totals, whole_rows,
    words::Words,
};

/// One graph inside one loop shape.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Kernel {
    /// What each thread does.
    pub program: Program,
    /// The size of [`Buffer::Shared`](skudo_graph::program::Buffer::Shared).
    pub shared_bytes: usize,
    /// How many buffers it has.
    pub operands: usize,
    /// The size of its argument, in 8-byte words.
    pub argument_words: usize,
}

impl Kernel {
    /// Records it.
    pub fn new(graph: &Graph, shape: LoopShape, dialect: Dialect) -> Self {
        let (reduction, terms) = match shape {
            LoopShape::Sums => graph.terms().unzip(),
            LoopShape::Dots => Some(sums::products(graph)).unzip(),
            _ => (None, None),
        };
        let size = shape.widest(graph);
        let widest = Words { size, lanes: shape.lanes(size) };
        let chunks = &Chunks::new(terms.as_ref().unwrap_or(graph), dialect, widest);
        let (mut operands, mut numbers, mut shared_bytes) = (chunks.operands(), graph.numbers.len(), 0);
        let program = builder::capture(|| {
            match (shape, reduction) {
                (_, Some(reduction)) => {
                    shared_bytes = totals::SHARED_BYTES;
                    sums::record(
                        chunks,
                        reduction,
                        shape,
                        graph.dtype(graph.outputs[graph.outputs.len() - 1]),
                    );
                }
                (LoopShape::WholeRows, _) => {
                    shared_bytes = totals::SHARED_BYTES;
                    whole_rows::record(graph, dialect, widest);
                }
                (LoopShape::Flat | LoopShape::ShortRows, _) => {
                    linear::record(chunks, shape, Index::define(Expr::Block))
                }
                (LoopShape::Rows | LoopShape::Strided | LoopShape::Sums | LoopShape::Dots, _) => {
                    rows::record(chunks)
                }
                (LoopShape::Tiles, _) => {
                    shared_bytes = tiles::shared_bytes(size, dialect);
                    tiles::record(chunks);
                }
                (LoopShape::Batch, _) => {
                    numbers = 0;
                    batch::record(chunks);
                }
                (LoopShape::Upload, _) => {
                    (operands, numbers) = (1, batch::UPLOAD_WORDS);
                    batch::record_upload();
                }
                (LoopShape::Matmul, _) => {
                    shared_bytes = matmul::SHARED_BYTES;
                    matmul::record(graph, dialect);
                }
            }
            Vec::new()
        });
        Self { program, shared_bytes, operands, argument_words: params::words(operands, numbers) }
    }
}
