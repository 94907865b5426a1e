//! Prints a recorded kernel as HIP C++ that needs no header. Nothing in it depends on the wavefront's size.

mod expressions;

use std::fmt::Write;

use skudo_graph::program::{Buffer, Location, Program, Statement, ValueId};
use skudo_kernels_gpu::shapes::{BLOCK_THREADS, Kernel, params::address_at};

use self::expressions::{expression, operand, type_name};

pub fn print(kernel: &Kernel, name: &str) -> String {
    let mut printer = Printer {
        program: &kernel.program,
        names: vec![String::new(); kernel.program.types.len()],
        text: String::new(),
    };
    if kernel.shared_bytes > 0 {
        let _ = writeln!(printer.text, "SHARED(tile,{});", kernel.shared_bytes);
    }
    printer.block(&kernel.program.body);
    format!(
        "{}\nKERNEL({BLOCK_THREADS}) void {name}(const Argument<{}> in) {{\n{}}}\n",
        include_str!("prelude.hip"),
        kernel.argument_words,
        printer.text,
    )
}

struct Printer<'a> {
    program: &'a Program,
    /// The name or the literal that stands for each value.
    names: Vec<String>,
    text: String,
}

impl Printer<'_> {
    fn block(&mut self, block: &[Statement]) {
        for statement in block {
            let line = match statement {
                Statement::Let(value, expr) => match operand(*expr, self.program.type_of(*value)) {
                    Some(literal) => {
                        self.names[value.0] = literal;
                        continue;
                    }
                    None => self.define(*value, &expression(*expr, *value, self.program, &self.names)),
                },
                Statement::Declare(variable, value) => {
                    format!("{} {variable}={};", self.type_of(*value), self.names[value.0])
                }
                Statement::Assign(variable, value) => format!("{variable}={};", self.names[value.0]),
                Statement::If(mask, _) => format!("if({}){{", self.names[mask.0]),
                Statement::Loop(cap, _) => format!("#pragma nounroll\nfor(u32 i=0;i<{cap};i++){{"),
                Statement::BreakUnless(mask) => format!("if(!{})break;", self.names[mask.0]),
                Statement::Load(location, values) => self.load(*location, values),
                Statement::Store(location, values) => {
                    let names: Vec<_> = values.iter().map(|value| &*self.names[value.0]).collect();
                    format!("STORE({},{});", self.access(*location, values), names.join(","))
                }
                Statement::Barrier => "BARRIER();".to_owned(),
            };
            self.text.push_str(&line);
            self.text.push('\n');
            if let Statement::If(_, body) | Statement::Loop(_, body) = statement {
                self.block(body);
                self.text.push_str("}\n");
            }
        }
    }

    fn define(&mut self, value: ValueId, expression: &str) -> String {
        self.names[value.0] = value.to_string();
        format!("{} {value}={expression};", self.type_of(value))
    }

    fn load(&mut self, location: Location, values: &[ValueId]) -> String {
        let load = format!("LOAD({})", self.access(location, values));
        if let [value] = values {
            return self.define(*value, &load);
        }
        for (lane, value) in values.iter().enumerate() {
            self.names[value.0] = format!("{}[{lane}]", values[0]);
        }
        format!("auto {}={load};", values[0])
    }

    /// The type and the address of a load or a store.
    fn access(&self, Location { buffer, index, size }: Location, values: &[ValueId]) -> String {
        let lanes = if values.len() == 1 { String::new() } else { format!("x{}", values.len()) };
        let (of_type, index) = (self.type_of(values[0]), &self.names[index.0]);
        match buffer {
            Buffer::Operand(operand) => {
                format!("{of_type}{lanes},GLOBAL(in.words[{}])+i64({index})*{size}", address_at(operand) / 8)
            }
            Buffer::At(pointer) => {
                format!("{of_type}{lanes},GLOBAL({})+i64({index})*{size}", self.names[pointer.0])
            }
            Buffer::Shared => format!("{of_type}{lanes},tile+{index}*{size}"),
        }
    }

    fn type_of(&self, value: ValueId) -> &'static str {
        type_name(self.program.type_of(value))
    }
}
