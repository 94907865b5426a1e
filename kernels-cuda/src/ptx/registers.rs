//! How values are held. An 8- or 16-bit one fills a 32-bit register: a signed integer extended by its sign,
//! and anything else by zeros.

use skudo_graph::program::Type;
use skudo_sku::DType;

/// Each class's type and the prefix of its names.
const CLASSES: [(&str, &str); 4] = [("pred", "%p"), ("b16", "%h"), ("b32", "%r"), ("b64", "%d")];

/// How many registers of each class are in use.
#[derive(Default)]
pub struct Registers([usize; 4]);

impl Registers {
    pub fn fresh(&mut self, of_type: Type) -> String {
        self.of_class(match of_type {
            Type::Mask => 0,
            Type::Number(dtype) if dtype.size() == 8 => 3,
            Type::Number(_) => 2,
        })
    }

    pub fn number(&mut self, dtype: DType) -> String {
        self.fresh(Type::Number(dtype))
    }

    /// A 16-bit register, which only conversions of f16 need.
    pub fn half(&mut self) -> String {
        self.of_class(1)
    }

    fn of_class(&mut self, class: usize) -> String {
        self.0[class] += 1;
        format!("{}{}", CLASSES[class].1, self.0[class] - 1)
    }

    pub fn declarations(&self) -> String {
        let used = CLASSES.iter().zip(self.0).filter(|&(_, count)| count > 0);
        used.map(|((of_type, prefix), count)| format!(".reg .{of_type} {prefix}<{count}>;\n")).collect()
    }
}

/// The suffix for instructions that only move or combine bits.
pub fn bits(of_type: Type) -> &'static str {
    match of_type {
        Type::Mask => "pred",
        Type::Number(DType::F32) => "f32",
        Type::Number(DType::F64) => "f64",
        Type::Number(dtype) if dtype.size() == 8 => "b64",
        Type::Number(_) => "b32",
    }
}

/// The suffix for arithmetic.
pub fn arithmetic(dtype: DType) -> &'static str {
    match (dtype, dtype.is_signed_int(), dtype.size() == 8) {
        (DType::F32, ..) => "f32",
        (DType::F64, ..) => "f64",
        (_, true, true) => "s64",
        (_, true, false) => "s32",
        (_, false, true) => "u64",
        (_, false, false) => "u32",
    }
}
