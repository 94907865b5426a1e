//! Builds programs through the IR's constructors, as a framework would.

use skudo::{
    DType,
    ir::{IntOperationIr::*, *},
};

pub type Outcome<T = ()> = Result<T, IrError>;

pub const BINARY: [fn(BinaryOpIr) -> IntOperationIr; 5] =
    [BitwiseXor, BitwiseAnd, BitwiseOr, BitwiseLeftShift, BitwiseRightShift];
pub const SCALAR: [fn(ScalarOpIr) -> IntOperationIr; 5] =
    [BitwiseXorScalar, BitwiseAndScalar, BitwiseOrScalar, BitwiseLeftShiftScalar, BitwiseRightShiftScalar];

/// Each method returns its result as a last use. Pass `.read_only()` of that to keep it.
#[derive(Clone, Default)]
pub struct Recorder {
    pub program: Vec<IntOperationIr>,
    pub inputs: Vec<TensorIr>,
}

impl Recorder {
    fn new_id(&self) -> TensorId {
        TensorId::new((self.inputs.len() + self.program.len()) as u64)
    }

    pub fn input_ids(&self) -> impl Iterator<Item = TensorId> {
        self.inputs.iter().map(|input| input.id)
    }

    pub fn input(&mut self, dtype: DType, shape: &[usize]) -> TensorIr {
        let input = TensorIr::uninit(self.new_id(), shape, dtype).read_only();
        self.inputs.push(input.clone());
        input
    }

    pub fn binary(
        &mut self,
        op: fn(BinaryOpIr) -> IntOperationIr,
        lhs: &TensorIr,
        rhs: &TensorIr,
    ) -> TensorIr {
        self.push(op(BinaryOpIr::create(lhs.clone(), rhs.clone(), || self.new_id()).unwrap()))
    }

    pub fn scalar(&mut self, op: fn(ScalarOpIr) -> IntOperationIr, lhs: &TensorIr, rhs: i64) -> TensorIr {
        self.push(op(ScalarOpIr::create(lhs.clone(), ScalarIr::Int(rhs), || self.new_id())))
    }

    pub fn not(&mut self, input: &TensorIr) -> TensorIr {
        self.push(BitwiseNot(UnaryOpIr::create(input.clone(), || self.new_id())))
    }

    pub fn float(&mut self, input: &TensorIr, dtype: impl Into<DTypeIr>) -> TensorIr {
        self.push(IntoFloat(CastOpIr::create(input.clone(), dtype, || self.new_id())))
    }

    pub fn matmul(&mut self, lhs: &TensorIr, rhs: &TensorIr) -> TensorIr {
        self.push(Matmul(MatmulOpIr::create(lhs.clone(), rhs.clone(), || self.new_id()).unwrap()))
    }

    fn push(&mut self, mut operation: IntOperationIr) -> TensorIr {
        let result = mentions(&mut operation).1.last_use();
        self.program.push(operation);
        result
    }

    /// All 13 variants. Each result is kept, so each is compared.
    pub fn every_variant(dtype: DType) -> Self {
        let mut recorder = Self::default();
        let x = recorder.input(dtype, &[2, 3, 5]);
        let (row, weights) = (recorder.input(dtype, &[5]), recorder.input(dtype, &[1, 5, 4]));
        // A random count would nearly always shift everything out.
        let counts = recorder.scalar(BitwiseAndScalar, &row, 7).read_only();
        for (binary, scalar) in BINARY.into_iter().zip(SCALAR) {
            recorder.binary(binary, &x, &counts);
            recorder.scalar(scalar, &x, 3);
        }
        let inverse = recorder.not(&x);
        let product = recorder.matmul(&inverse, &weights);
        recorder.float(&product.read_only(), DType::F32);
        recorder
    }
}

/// An operation's operands, and its result.
pub fn mentions(operation: &mut IntOperationIr) -> (Vec<&mut TensorIr>, &mut TensorIr) {
    match operation {
        IntoFloat(CastOpIr { input, out }) | BitwiseNot(UnaryOpIr { input, out }) => (vec![input], out),
        BitwiseAnd(ir) | BitwiseOr(ir) | BitwiseXor(ir) | BitwiseLeftShift(ir) | BitwiseRightShift(ir) => {
            (vec![&mut ir.lhs, &mut ir.rhs], &mut ir.out)
        }
        BitwiseAndScalar(ir)
        | BitwiseOrScalar(ir)
        | BitwiseXorScalar(ir)
        | BitwiseLeftShiftScalar(ir)
        | BitwiseRightShiftScalar(ir) => (vec![&mut ir.lhs], &mut ir.out),
        Matmul(ir) => (vec![&mut ir.lhs, &mut ir.rhs], &mut ir.out),
    }
}
