use std::{cmp::Reverse, io::Write};

use anyhow::{Context, Result, anyhow};
use safetensors::{
    Dtype, SafeTensorError, SafeTensors,
    tensor::{Metadata, TensorInfo, TensorView},
};
use skudo::{DType, DynLayout, DynTensor};

use super::{names, stored::Stored};

fn theirs(dtype: DType) -> Option<Dtype> {
    // Their names are ours in capitals, with F8_E4M3 for f8e4m3.
    serde_json::from_value(dtype.name().to_uppercase().replace("F8", "F8_").into()).ok()
}

pub fn read<'a>(bytes: &'a [u8], name: Option<&str>) -> Result<Stored<'a>> {
    let file = parse(bytes)?;
    let name = names::choose(file.names(), name)?;
    stored(name, file.tensor(name)?)
}

/// A tensor's name and its shard's, from a sharded model's `.safetensors.index.json`.
pub fn find_shard(index: &[u8], name: Option<&str>) -> Result<[String; 2]> {
    let index: serde_json::Value =
        serde_json::from_slice(index.strip_prefix(b"\xef\xbb\xbf").unwrap_or(index))?;
    let shards = index["weight_map"].as_object().context("it has no weight_map")?;
    let name = names::choose(shards.keys().map(String::as_str).collect(), name)?;
    Ok([name, shards[name].as_str().context("its weight_map is damaged")?].map(str::to_owned))
}

pub fn read_all(bytes: &[u8]) -> Result<Vec<(String, Stored<'_>)>> {
    let mut tensors = parse(bytes)?.tensors();
    tensors.sort_unstable_by(|(first, _), (second, _)| first.cmp(second));
    tensors.into_iter().map(|(name, view)| stored(&name, view).map(|stored| (name, stored))).collect()
}

fn parse(bytes: &[u8]) -> Result<SafeTensors<'_>> {
    use SafeTensorError::*;
    SafeTensors::deserialize(bytes).map_err(|error| match error {
        _ if bytes.get(8).is_some_and(|&first| first != b'{') => {
            anyhow!("its header is not one that safetensors writes")
        }
        HeaderTooSmall | InvalidHeaderLength => anyhow!("it is cut short, inside its header"),
        MetadataIncompleteBuffer => {
            anyhow!(
                "it is cut short or overlong: its header does not describe a file of {} bytes",
                bytes.len()
            )
        }
        _ => anyhow!("its header is damaged: {error}"),
    })
}

fn stored<'a>(name: &str, view: TensorView<'a>) -> Result<Stored<'a>> {
    let dtype = DType::ALL.into_iter().find(|&dtype| theirs(dtype) == Some(view.dtype()));
    let dtype = dtype.with_context(|| {
        let kind = if view.dtype() == Dtype::C64 { "the complex dtype" } else { "dtype" };
        format!("`{name}` has {kind} {}, which is not one that `skudo list` shows", view.dtype())
    })?;
    Ok(Stored { dtype, layout: DynLayout::contiguous(view.shape())?, bytes: view.data(), big_endian: false })
}

/// `safetensors::serialize` would first copy every tensor into one buffer.
pub fn write(tensors: &[(String, &DynTensor)], file: &mut impl Write) -> Result<()> {
    // Widest first, which keeps each aligned.
    let mut tensors = tensors.to_vec();
    tensors.sort_by_key(|(_, tensor)| Reverse(tensor.dtype().size()));
    let (mut entries, mut end) = (Vec::new(), 0);
    for (name, tensor) in &tensors {
        let (dtype, layout, start) = (tensor.dtype(), tensor.layout(), end);
        end += layout.axes().checked_len(dtype)? * dtype.size();
        let dtype = theirs(dtype).with_context(|| format!("safetensors has no {dtype}"))?;
        entries.push((
            name.clone(),
            TensorInfo { dtype, shape: layout.shape().to_vec(), data_offsets: (start, end) },
        ));
    }
    let mut header = serde_json::to_vec(&Metadata::new(None, entries)?)?;
    header.resize(header.len().next_multiple_of(8), b' ');
    file.write_all(&[&(header.len() as u64).to_le_bytes()[..], &header].concat())?;
    tensors.iter().try_for_each(|(_, tensor)| Ok(file.write_all(&tensor.to_bytes()?)?))
}
