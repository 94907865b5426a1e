use std::io::Write;

use anyhow::{Context, Result, anyhow, bail};
use safetensors::{Dtype, SafeTensors, tensor::TensorView};
use skudo::{DType, DynLayout};

use super::Stored;

/// The most tensors that an error names.
const LISTED: usize = 8;

fn theirs(dtype: DType) -> Option<Dtype> {
    // Their names are ours in capitals.
    serde_json::from_value(dtype.name().to_uppercase().into()).ok()
}

pub fn read<'a>(bytes: &'a [u8], name: Option<&str>) -> Result<Stored<'a>> {
    let file =
        SafeTensors::deserialize(bytes).map_err(|error| anyhow!("it is damaged or cut short: {error}"))?;
    let mut names = file.names();
    names.sort_unstable();
    let more = if names.len() > LISTED { ", ..." } else { "" };
    let listed = format!("{}{more}", names[..names.len().min(LISTED)].join(", "));
    let tensor = match (name, &names[..]) {
        (_, []) => bail!("it holds no tensor"),
        (None, &[only]) => file.tensor(only)?,
        (None, _) => bail!("it holds {} tensors, so choose one as FILE:NAME, from {listed}", names.len()),
        (Some(name), _) => {
            file.tensor(name).map_err(|_| anyhow!("it has no tensor `{name}`, only {listed}"))?
        }
    };
    let dtype = DType::ALL.into_iter().find(|&dtype| theirs(dtype) == Some(tensor.dtype()));
    let dtype =
        dtype.with_context(|| format!("its dtype {} is not one that `skudo list` shows", tensor.dtype()))?;
    Ok(Stored {
        dtype,
        layout: DynLayout::contiguous(tensor.shape())?,
        bytes: tensor.data(),
        big_endian: false,
    })
}

pub fn write(dtype: DType, shape: &[usize], little_endian: &[u8], file: &mut impl Write) -> Result<()> {
    let dtype = theirs(dtype).with_context(|| format!("safetensors has no {dtype}"))?;
    let tensor = TensorView::new(dtype, shape.to_vec(), little_endian)?;
    Ok(file.write_all(&safetensors::serialize([("out", tensor)], None)?)?)
}
