//! ndarray: a `Zip` into a preallocated array of static rank, serial or on rayon, whichever is faster.
//!
//! Only ops that ndarray has an operator for are timed. Any other closure would be our kernel, not ndarray's.
//! Each op, dtype and rank is compiled separately, which is why the lists are short.

use std::{hint::black_box, ops::*};

use bytemuck::Pod;
use ndarray::{Array, Dimension, Ix1, Ix2, Ix4, LinalgScalar, Zip, linalg::general_mat_mul};

use crate::{
    Kernel, Result,
    row::{Operand, Row},
};

trait Element: Pod + Send + Sync {}
impl<T: Pod + Send + Sync> Element for T {}

pub fn prepare(row: &Row) -> Result<Option<Kernel>> {
    match row.dtype {
        "f32" => arithmetic::<f32>(row),
        "f64" => arithmetic::<f64>(row),
        "i16" => integer::<i16>(row),
        "i32" => integer::<i32>(row),
        "i64" => integer::<i64>(row),
        "u8" => integer::<u8>(row),
        _ => Ok(None),
    }
}

fn arithmetic<T>(row: &Row) -> Result<Option<Kernel>>
where
    T: Element + Add<Output = T> + Sub<Output = T> + Mul<Output = T> + Div<Output = T> + Rem<Output = T>,
{
    match row.op {
        "add" => by_rank(row, T::add),
        "sub" => by_rank(row, T::sub),
        "mul" => by_rank(row, T::mul),
        "div" => by_rank(row, T::div),
        "remainder" => by_rank(row, T::rem),
        _ => Ok(None),
    }
}

fn integer<T>(row: &Row) -> Result<Option<Kernel>>
where
    T: Element + LinalgScalar + Rem<Output = T>,
    T: BitAnd<Output = T> + BitOr<Output = T> + BitXor<Output = T> + Shl<Output = T> + Shr<Output = T>,
{
    match row.op {
        "bitwise_and" => by_rank(row, T::bitand),
        "bitwise_or" => by_rank(row, T::bitor),
        "bitwise_xor" => by_rank(row, T::bitxor),
        "bitwise_left_shift" => by_rank(row, T::shl),
        "bitwise_right_shift" => by_rank(row, T::shr),
        "matmul" if row.rank() == 2 => matmul::<T>(row).map(Some),
        _ => arithmetic::<T>(row),
    }
}

fn matmul<T: Element + LinalgScalar>(row: &Row) -> Result<Kernel> {
    let (a, b) = (array::<T, Ix2>(&row.a)?, array::<T, Ix2>(&row.b)?);
    let mut out = a.dot(&b);
    let result = bytemuck::cast_slice(&out.iter().copied().collect::<Vec<_>>()).to_vec();
    Ok(Kernel::new(result, move || general_mat_mul(T::one(), &a, &b, T::zero(), black_box(&mut out))))
}

fn by_rank<T: Element>(row: &Row, op: impl Fn(T, T) -> T + Send + Sync + 'static) -> Result<Option<Kernel>> {
    match row.rank() {
        1 => kernel::<T, Ix1>(row, op).map(Some),
        2 => kernel::<T, Ix2>(row, op).map(Some),
        3 | 4 => kernel::<T, Ix4>(row, op).map(Some),
        _ => Ok(None),
    }
}

fn kernel<T: Element, D: Dimension + Copy + 'static>(
    row: &Row,
    op: impl Fn(T, T) -> T + Send + Sync + 'static,
) -> Result<Kernel> {
    let (a, b) = (array::<T, D>(&row.a)?, array::<T, D>(&row.b)?);
    let mut shape = a.raw_dim();
    for (axis, &extent) in b.shape().iter().enumerate() {
        shape[axis] = shape[axis].max(extent);
    }
    let mut out = Array::from_elem(shape, T::zeroed());
    let assign = move |out: &mut T, a: &T, b: &T| *out = op(*a, *b);

    Zip::from(&mut out).and_broadcast(&a).and_broadcast(&b).par_for_each(&assign);
    let result = bytemuck::cast_slice(out.as_slice().ok_or("the result is not row-major")?).to_vec();
    let call = move |way| {
        let zip = Zip::from(black_box(&mut out)).and_broadcast(&a).and_broadcast(&b);
        if way == 0 { zip.for_each(&assign) } else { zip.par_for_each(&assign) }
    };
    Ok(Kernel { result, call: Box::new(call), ways: 2 })
}

fn array<T: Element, D: Dimension>(operand: &Operand) -> Result<Array<T, D>> {
    let rank = D::default().ndim();
    let values = bytemuck::pod_collect_to_vec(&operand.bytes);
    let mut array = Array::from_shape_vec(operand.shape_of_rank(rank), values)?.into_dimensionality()?;
    if operand.transposed {
        array.swap_axes(rank - 2, rank - 1);
    }
    Ok(array)
}
