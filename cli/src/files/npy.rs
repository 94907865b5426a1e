use std::io::{ErrorKind, Write};

use anyhow::{Context, Result, anyhow, bail, ensure};
use npyz::{NpyHeader, Order, WriteOptions, WriterBuilder};
use skudo::{DType, DynLayout, DynTensor};

use super::stored::Stored;

/// NumPy's own limit.
const LONGEST_HEADER: usize = 10_000;
const NOT_NUMPY: &str = "its header is not one that numpy.save writes";

/// NumPy's name for a dtype, less the byte order.
fn code(dtype: DType) -> Option<String> {
    let kind = match dtype {
        DType::BF16 | DType::F8E4M3 | DType::F8E5M2 => return None,
        DType::Bool => 'b',
        _ if dtype.is_float() => 'f',
        _ if dtype.is_signed_int() => 'i',
        _ => 'u',
    };
    Some(format!("{kind}{}", dtype.size()))
}

pub fn read(bytes: &[u8]) -> Result<Stored<'_>> {
    let start = vetted_header(bytes)?;
    let header = NpyHeader::from_reader(&start[..]).map_err(|error| match error.kind() {
        ErrorKind::UnexpectedEof => anyhow!("it is cut short, inside its header"),
        // A syntax error draws the whole header.
        _ if error.to_string().contains('\n') => anyhow!(NOT_NUMPY),
        _ => anyhow!("{NOT_NUMPY}: {error}"),
    })?;
    let bytes = &bytes[start.len()..];
    let described = header.dtype().descr();
    let name = described.trim_matches('\'');
    let dtype = dtype_named(name)?;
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

/// The file up to its data, as `npyz` can take it. That allocates whatever length a header claims, takes exponential
/// time over nested brackets, and knows neither fp8 nor Python 2's long integers.
fn vetted_header(bytes: &[u8]) -> Result<Vec<u8>> {
    let (claimed, rest) = match bytes.strip_prefix(b"\x93NUMPY") {
        Some([1, _, a, b, rest @ ..]) => (u32::from_le_bytes([*a, *b, 0, 0]) as usize, rest),
        Some([2 | 3, _, a, b, c, d, rest @ ..]) => (u32::from_le_bytes([*a, *b, *c, *d]) as usize, rest),
        _ => return Ok(bytes[..bytes.len().min(12)].to_vec()),
    };
    let text = String::from_utf8_lossy(&rest[..claimed.min(rest.len()).min(LONGEST_HEADER)]);
    ensure!(
        !text.contains("'descr': ["),
        "it holds a structured array; save each field as a file of its own"
    );
    ensure!(claimed <= LONGEST_HEADER, "{NOT_NUMPY}: it claims to be {claimed} bytes long");
    // One each for the dictionary, the shape, and a unit such as `M8[ns]`.
    ensure!(text.matches(['{', '[', '(']).count() <= 3, "{NOT_NUMPY}: it has nested brackets");
    ensure!(!text.contains("f1'"), "it holds 8-bit floats (f1); convert them with astype('float16')");
    let first = bytes.len() - rest.len();
    let mut start = bytes[..first + claimed.min(rest.len())].to_vec();
    for at in (first + 1..start.len()).filter(|&at| bytes[at] == b'L' && bytes[at - 1].is_ascii_digit()) {
        start[at] = b' ';
    }
    Ok(start)
}

/// `name` is a byte order and then a [`code`].
fn dtype_named(name: &str) -> Result<DType> {
    let wanted = name.get(1..).unwrap_or_default();
    if let Some(dtype) = DType::ALL.into_iter().find(|&dtype| code(dtype).is_some_and(|code| code == wanted))
    {
        return Ok(dtype);
    }
    let (contents, advice) = match wanted.as_bytes() {
        b"V1" => ("untyped bytes", "if they are 8-bit floats, keep them in a .safetensors file"),
        b"V2" => ("untyped pairs of bytes", "if they are bf16, keep them in a .safetensors file"),
        [b'O', ..] => ("pickled Python objects", "convert them to numbers with astype"),
        [b'c', ..] => ("complex numbers", "save the real and imaginary parts apart"),
        [b'f', ..] => ("long doubles", "convert them with astype('float64')"),
        [b'M' | b'm', ..] => ("dates or times", "convert them with astype('int64')"),
        [b'S' | b'U', ..] => ("text", "convert it to numbers with astype"),
        _ => ("neither floats, integers nor bools", "convert it with astype"),
    };
    bail!("it holds {contents} ({name}); {advice}")
}

pub fn write(tensor: &DynTensor, file: &mut impl Write) -> Result<()> {
    let dtype = tensor.dtype();
    let code =
        code(dtype).with_context(|| format!(".npy has no {dtype}; write a .safetensors file instead"))?;
    let order = if dtype.size() == 1 { '|' } else { '<' };
    let shape: Vec<u64> = tensor.layout().shape().iter().map(|&extent| extent as u64).collect();
    let options =
        WriteOptions::new_header_only().dtype(npyz::DType::new_scalar(format!("{order}{code}").parse()?));
    Ok(options.shape(&shape).writer(file).write_header_only()?.write_all(&tensor.to_bytes()?)?)
}
