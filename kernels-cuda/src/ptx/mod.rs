//! Prints a recorded kernel as PTX.
//!
//! Every float operation names its rounding, so the assembler may neither fuse nor approximate it.

mod expressions;
mod newer_gpus;
mod older_gpus;
mod registers;

use std::fmt::Write;

use skudo_graph::program::{Buffer, Location, Program, Statement, Type, ValueId};
use skudo_kernels_gpu::shapes::{Kernel, params::address_at};
use skudo_sku::DType;

use self::registers::{Registers, bits};
pub use self::{newer_gpus::for_newer_gpu, older_gpus::for_gpu};

/// A module with one kernel. Its PTX version is that of CUDA 11.0, and [`for_gpu`] lowers its target.
pub fn print(kernel: &Kernel, name: &str) -> String {
    let program = &kernel.program;
    let mut printer = Printer {
        program,
        registers: Registers::default(),
        values: vec![String::new(); program.types.len()],
        variables: vec![String::new(); program.variables],
        buffers: Vec::new(),
        shared: String::new(),
        labels: 0,
        text: String::new(),
    };
    printer.find_buffers(kernel);
    printer.block(&program.body, "");

    let argument_bytes = 8 * kernel.argument_words;
    let shared = match kernel.shared_bytes {
        0 => String::new(),
        bytes => format!(".shared .align 16 .b8 tile[{bytes}];\n"),
    };
    format!(
        ".version 7.0\n.target sm_80\n.address_size 64\n\n\
         .visible .entry {name}(.param .align 8 .b8 params[{argument_bytes}])\n\
         {{\n{}{shared}{}ret;\n}}\n",
        printer.registers.declarations(),
        printer.text,
    )
}

/// Appends one instruction.
macro_rules! emit {
    ($printer:expr, $($format:tt)*) => {{
        let _ = write!($printer.text, $($format)*);
        $printer.text.push_str(";\n");
    }};
}
use emit;

struct Printer<'a> {
    program: &'a Program,
    registers: Registers,
    /// The register or the literal that stands for each value.
    values: Vec<String>,
    variables: Vec<String>,
    /// The registers that hold the operands' addresses.
    buffers: Vec<String>,
    /// The one that holds shared memory's.
    shared: String,
    labels: usize,
    text: String,
}

impl Printer<'_> {
    fn find_buffers(&mut self, kernel: &Kernel) {
        for operand in 0..kernel.operands {
            let address = self.registers.number(DType::U64);
            emit!(self, "ld.param.u64 {address},[params+{}]", address_at(operand));
            emit!(self, "cvta.to.global.u64 {address},{address}");
            self.buffers.push(address);
        }
        if kernel.shared_bytes > 0 {
            self.shared = self.registers.number(DType::U32);
            emit!(self, "mov.u32 {},tile", self.shared);
        }
    }

    /// `exit` is the label after the innermost loop.
    fn block(&mut self, block: &[Statement], exit: &str) {
        for statement in block {
            match statement {
                Statement::Let(value, expr) => {
                    self.values[value.0] = self.expression(*expr, self.program.type_of(*value))
                }
                Statement::Declare(variable, value) | Statement::Assign(variable, value) => {
                    let of_type = self.program.type_of(*value);
                    if matches!(statement, Statement::Declare(..)) {
                        self.variables[variable.0] = self.registers.fresh(of_type);
                    }
                    emit!(
                        self,
                        "mov.{} {},{}",
                        bits(of_type),
                        self.variables[variable.0],
                        self.values[value.0]
                    );
                }
                Statement::If(mask, body) => {
                    let end = self.label();
                    emit!(self, "@!{} bra {end}", self.values[mask.0]);
                    self.block(body, exit);
                    self.place(&end);
                }
                Statement::Loop(cap, body) => self.capped_loop(*cap, body),
                Statement::BreakUnless(mask) => emit!(self, "@!{} bra {exit}", self.values[mask.0]),
                Statement::Load(location, values) => {
                    for value in values {
                        self.values[value.0] = self.registers.fresh(self.program.type_of(*value));
                    }
                    let (access, address, list) = self.access(*location, values);
                    emit!(self, "ld.{access} {list},[{address}]");
                }
                Statement::Store(location, values) => {
                    let (access, address, list) = self.access(*location, values);
                    emit!(self, "st.{access} [{address}],{list}");
                }
                Statement::Barrier => emit!(self, "bar.sync 0"),
            }
        }
    }

    fn capped_loop(&mut self, cap: u32, body: &[Statement]) {
        let (top, end) = (self.label(), self.label());
        let (left, again) = (self.registers.number(DType::U32), self.registers.fresh(Type::Mask));
        emit!(self, "mov.u32 {left},{cap}");
        self.place(&top);
        emit!(self, ".pragma \"nounroll\"");
        self.block(body, &end);
        emit!(self, "sub.u32 {left},{left},1");
        emit!(self, "setp.ne.u32 {again},{left},0");
        emit!(self, "@{again} bra {top}");
        self.place(&end);
    }

    /// Works out an address, and returns the three parts of a load or a store.
    fn access(
        &mut self,
        Location { buffer, index, size }: Location,
        values: &[ValueId],
    ) -> (String, String, String) {
        let (space, base, width, product) = match buffer {
            Buffer::Operand(operand) => ("global", self.buffers[operand].clone(), DType::U64, "wide"),
            Buffer::At(pointer) => {
                let global = self.registers.number(DType::U64);
                emit!(self, "cvta.to.global.u64 {global},{}", self.values[pointer.0]);
                ("global", global, DType::U64, "wide")
            }
            Buffer::Shared => ("shared", self.shared.clone(), DType::U32, "lo"),
        };
        let address = self.registers.number(width);
        emit!(self, "mad.{product}.s32 {address},{},{size},{base}", self.values[index.0]);
        let (of_type, names) =
            (self.program.type_of(values[0]), values.iter().map(|value| &*self.values[value.0]));
        match values.len() {
            1 => (format!("{space}.{of_type}"), address, names.collect()),
            count => (
                format!("{space}.v{count}.{of_type}"),
                address,
                format!("{{{}}}", names.collect::<Vec<_>>().join(",")),
            ),
        }
    }

    fn label(&mut self) -> String {
        self.labels += 1;
        format!("L{}", self.labels)
    }

    fn place(&mut self, label: &str) {
        self.text.push_str(label);
        self.text.push_str(":\n");
    }
}
