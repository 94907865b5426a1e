use std::io::{ErrorKind, Write};

use anyhow::{Context, Result, anyhow, ensure};
use npyz::{NpyHeader, Order, WriteOptions, WriterBuilder};
use skudo::{DType, DynLayout};

use super::Stored;

/// NumPy's name for a dtype, less the byte order.
fn code(dtype: DType) -> Option<String> {
    let kind = match dtype {
        DType::BF16 => return None,
        DType::Bool => 'b',
        _ if dtype.is_float() => 'f',
        _ if dtype.is_signed_int() => 'i',
        _ => 'u',
    };
    Some(format!("{kind}{}", dtype.size()))
}

pub fn read(mut bytes: &[u8]) -> Result<Stored<'_>> {
    let header = NpyHeader::from_reader(&mut bytes).map_err(|error| match error.kind() {
        ErrorKind::UnexpectedEof => anyhow!("it is cut short, inside its header"),
        _ => anyhow!("its header is not one that numpy.save writes: {error}"),
    })?;
    let described = header.dtype().descr();
    let name = described.trim_matches('\'');
    let dtype =
        DType::ALL.into_iter().find(|&dtype| code(dtype).is_some_and(|code| name.get(1..) == Some(&code)));
    let dtype = dtype.with_context(|| {
        format!("its dtype {described} is not a plain float, integer or bool; convert it, or keep bf16 in .safetensors")
    })?;
    let shape =
        header.shape().iter().map(|&extent| usize::try_from(extent)).collect::<Result<Vec<_>, _>>()?;
    let layout = match header.order() {
        Order::C => DynLayout::contiguous(&shape)?,
        Order::Fortran => DynLayout::column_major(&shape)?,
    };
    let needed = layout.axes().checked_len(dtype)? * dtype.size();
    let held = bytes.len();
    ensure!(
        held >= needed,
        "it is cut short: {dtype} of shape {shape:?} takes {needed} bytes, but it holds {held}"
    );
    Ok(Stored { dtype, layout, bytes: &bytes[..needed], big_endian: name.starts_with('>') })
}

pub fn write(dtype: DType, shape: &[usize], little_endian: &[u8], file: &mut impl Write) -> Result<()> {
    let code =
        code(dtype).with_context(|| format!(".npy has no {dtype}; write a .safetensors file instead"))?;
    let order = if dtype.size() == 1 { '|' } else { '<' };
    let shape: Vec<u64> = shape.iter().map(|&extent| extent as u64).collect();
    let options =
        WriteOptions::new_header_only().dtype(npyz::DType::new_scalar(format!("{order}{code}").parse()?));
    Ok(options.shape(&shape).writer(file).write_header_only()?.write_all(little_endian)?)
}
