//! Prints a recorded kernel as WGSL.
//!
//! Every number is held as its bits, in a `u32` or a `u64`, with a narrow one extended by zeros. So no optional
//! feature is needed below 64 bits, and a float meets WGSL's loose rules only inside an arithmetic primitive.

/// Appends one line.
macro_rules! emit {
    ($printer:expr, $($format:tt)*) => {{
        let line = format!($($format)*);
        $printer.text.push_str(&line);
        $printer.text.push('\n');
    }};
}

mod expressions;
mod library;
pub mod memory;
mod module;

use std::collections::BTreeSet;

use skudo_graph::program::{Expr, Program, Statement, Type, ValueId};
use skudo_kernels_gpu::shapes::{BLOCK_THREADS, Kernel};
use skudo_sku::DType;

pub use self::module::complete;
use self::{library::Part, memory::VECTOR_BYTES};

/// One entry point, for [`complete`] to make a module of. It is always `main`, so that the archive holds equal
/// kernels once.
pub fn print(kernel: &Kernel, _name: &str) -> String {
    let program = &kernel.program;
    let mut printer = Printer {
        program,
        relaxed: false,
        values: (0..program.types.len()).map(|number| format!("v{number}")).collect(),
        parts: BTreeSet::new(),
        text: String::new(),
    };
    printer.block(&program.body);

    let (needs, vectors) =
        (library::needs_line(&printer.parts), (8 * kernel.argument_words).div_ceil(VECTOR_BYTES));
    let tile = match kernel.shared_bytes / 4 {
        0 => String::new(),
        words => format!(
            "var<workgroup> tile: array<u32, {words}>;\n\
             fn load_word_tile(at: u32) -> u32 {{ return tile[at]; }}\n\
             fn load_vector_tile(at: u32) -> vec4<u32> {{\n\
             return vec4(tile[4u * at], tile[4u * at + 1u], tile[4u * at + 2u], tile[4u * at + 3u]);\n}}\n\
             fn store_word_tile(at: u32, word: u32) {{ tile[at] = word; }}\n\
             fn store_vector_tile(at: u32, words: vec4<u32>) {{\n\
             for (var word = 0u; word < 4u; word++) {{ tile[4u * at + word] = words[word]; }}\n}}\n"
        ),
    };
    // Launches are one block high and one deep, which no compiler can know.
    format!(
        "{needs}@group(0) @binding(0) var<uniform> params: array<vec4<u32>, {vectors}>;\n{tile}\
         var<private> opaque_zero: u32;\nvar<private> other_zero: u32;\n\n\
         @compute @workgroup_size({BLOCK_THREADS})\n\
         fn main(@builtin(workgroup_id) block: vec3<u32>, @builtin(local_invocation_id) thread: vec3<u32>) {{\n\
         opaque_zero = block.y;\nother_zero = block.z;\n{}}}\n",
        printer.text
    )
}

struct Printer<'a> {
    program: &'a Program,
    /// Whether the value that is being defined may use the GPU's own arithmetic.
    relaxed: bool,
    /// The name or the text that stands for each value.
    values: Vec<String>,
    /// The parts of the library that have been called.
    parts: BTreeSet<Part>,
    text: String,
}

impl Printer<'_> {
    fn block(&mut self, block: &[Statement]) {
        for statement in block {
            match statement {
                Statement::Let(value, expr) => {
                    self.relaxed = self.program.relaxed[value.0];
                    let text = self.expression(*expr, self.dtype(*value));
                    if self.needs_no_name(*expr, &text) {
                        self.values[value.0] = text;
                    } else {
                        emit!(self, "let {} = {text};", self.values[value.0]);
                    }
                }
                Statement::Declare(variable, value) => {
                    emit!(self, "var r{} = {};", variable.0, self.values[value.0])
                }
                Statement::Assign(variable, value) => {
                    emit!(self, "r{} = {};", variable.0, self.values[value.0])
                }
                Statement::If(mask, body) => {
                    emit!(self, "if {} {{", self.values[mask.0]);
                    self.block(body);
                    emit!(self, "}}");
                }
                Statement::Loop(cap, body) => {
                    emit!(self, "for (var trip = 0u; trip < {cap}u; trip++) {{");
                    self.block(body);
                    emit!(self, "}}");
                }
                Statement::BreakUnless(mask) => emit!(self, "if !{} {{ break; }}", self.values[mask.0]),
                Statement::Load(location, values) => self.load(*location, values),
                Statement::Store(location, values) => self.store(*location, values),
                Statement::Barrier => emit!(self, "workgroupBarrier();"),
            }
        }
    }

    /// Whether `expr` is as short to repeat as to name, or changes only the type of its operand. A constant gets a name,
    /// since WGSL refuses some expressions on literals, such as narrowing a u64.
    fn needs_no_name(&self, expr: Expr, text: &str) -> bool {
        match expr {
            Expr::Param(_) => !text.contains(' '),
            Expr::Unary(_, operand) => self.values[operand.0] == text,
            _ => false,
        }
    }

    /// A value's dtype, or `None` for a truth value.
    fn dtype(&self, value: ValueId) -> Option<DType> {
        match self.program.type_of(value) {
            Type::Mask => None,
            Type::Number(dtype) => Some(dtype),
        }
    }

    fn number_type(&self, value: ValueId) -> DType {
        self.dtype(value).expect("truth values are only combined and tested")
    }
}
