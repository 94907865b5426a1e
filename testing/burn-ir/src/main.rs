//! Builds the same operations with the real burn-ir and with skudo, each through its own constructors. Each must
//! read the other's JSON as the operation that it built itself.

use std::fmt::Debug;

use serde::{Serialize, de::DeserializeOwned};

/// Every variant, dtype, kind of scalar and status. `$ok` takes a value out of what a constructor returns.
macro_rules! operations {
    ($dtype:ident, $ok:expr) => {{
        use IntOperationIr::*;
        use $dtype::*;
        let tensor = |id, dims: &[usize], status, dtype| TensorIr {
            id: TensorId::new(id),
            shape: dims.to_vec().into(),
            status,
            dtype,
        };
        let new_id = || TensorId::new(u64::MAX);
        let integers = [I8, I16, I32, I64, U8, U16, U32, U64];
        let floats = [F16, BF16, F32, Flex32, F64];
        let bools = [BoolStore::Native, BoolStore::U8, BoolStore::U32].map(Bool);
        let scalars = [
            ScalarIr::Int(i64::MIN),
            ScalarIr::UInt(u64::MAX),
            ScalarIr::Float(0.1),
            ScalarIr::Float(-0.0),
            ScalarIr::Bool(true),
        ];

        let mut program = Vec::new();
        for dtype in integers {
            let x = || tensor(1, &[2, 1, 3], TensorStatus::ReadWrite, dtype);
            let other = |dims| tensor(2, dims, TensorStatus::ReadOnly, dtype);
            for variant in [BitwiseAnd, BitwiseOr, BitwiseXor, BitwiseLeftShift, BitwiseRightShift] {
                program.push(variant($ok(BinaryOpIr::create(x(), other(&[1, 4, 3]), new_id))));
            }
            for variant in [
                BitwiseAndScalar,
                BitwiseOrScalar,
                BitwiseXorScalar,
                BitwiseLeftShiftScalar,
                BitwiseRightShiftScalar,
            ] {
                program.extend(scalars.map(|scalar| variant(ScalarOpIr::create(x(), scalar, new_id))));
            }
            program.extend(floats.map(|float| IntoFloat(CastOpIr::create(x(), float, new_id))));
            program.push(BitwiseNot(UnaryOpIr::create(other(&[]), new_id)));
            program.push(Matmul($ok(MatmulOpIr::create(x(), other(&[1, 3, 5]), new_id))));
        }
        let mut comparisons = Vec::new();
        for dtype in integers.into_iter().chain(floats).chain(bools) {
            let x = || tensor(1, &[4], TensorStatus::ReadOnly, dtype);
            for scalar in scalars {
                comparisons
                    .extend(bools.map(|mask| ScalarOpIr::create_comparison(x(), scalar, mask, new_id)));
            }
        }
        (program, comparisons)
    }};
}

fn main() {
    let (burn_program, burn_comparisons) = {
        use burn_ir::*;
        use burn_std::{BoolStore, DType};
        operations!(DType, std::convert::identity)
    };
    let (program, comparisons) = {
        use skudo_ir::*;
        operations!(DTypeIr, Result::unwrap)
    };
    agree(&burn_program, &program);
    agree(&burn_comparisons, &comparisons);

    let burn_text = serde_json::to_string(&burn_program).unwrap();
    assert_eq!(skudo_ir::to_json(&program), burn_text);
    assert_eq!(skudo_ir::from_json(burn_text).unwrap(), program);
    println!("burn-ir and skudo agree on {} operations and {} comparisons", program.len(), comparisons.len());
}

fn agree<Burn, Skudo>(burn: &[Burn], skudo: &[Skudo])
where
    Burn: Serialize + DeserializeOwned + PartialEq + Debug,
    Skudo: Serialize + DeserializeOwned + PartialEq + Debug,
{
    assert_eq!(burn.len(), skudo.len());
    for (burn, skudo) in burn.iter().zip(skudo) {
        assert_eq!(&through_json::<Burn>(skudo), burn);
        assert_eq!(&through_json::<Skudo>(burn), skudo);
    }
}

fn through_json<To: DeserializeOwned>(from: impl Serialize) -> To {
    serde_json::from_str(&serde_json::to_string(&from).unwrap()).unwrap()
}
