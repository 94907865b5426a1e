//! Reads a Llama-style checkpoint onto a device.

use std::{fs, path::Path};

use anyhow::{Context, Result, bail, ensure};
use memmap2::Mmap;
use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;
use serde_json::Value;
use skudo::{DType, Device, DynTensor};

/// What matters of `config.json`.
#[derive(Deserialize)]
pub struct Config {
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub vocab_size: usize,
    pub max_position_embeddings: usize,
    pub rms_norm_eps: f64,
    pub num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    num_hidden_layers: usize,
    head_dim: Option<usize>,
    rope_theta: Option<f64>,
    #[serde(default)]
    rope_parameters: Value,
    #[serde(default)]
    tie_word_embeddings: bool,
}

impl Config {
    fn parse(text: &str) -> Result<Self> {
        let json: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
        let supported = [
            ("/model_type", Value::from("llama")),
            ("/hidden_act", "silu".into()),
            ("/attention_bias", false.into()),
            ("/mlp_bias", false.into()),
            ("/rope_scaling", Value::Null),
            ("/rope_parameters/rope_type", "default".into()),
        ];
        for (key, wanted) in supported {
            if let Some(given) = json.pointer(key).filter(|&given| *given != wanted) {
                bail!("unsupported architecture: {} is {given}, and only {wanted} works", &key[1..]);
            }
        }
        let config = Self::deserialize(json)?;
        let heads = config.num_attention_heads;
        ensure!(
            heads > 0 && heads.is_multiple_of(config.kv_heads()) && config.head_size().is_multiple_of(2),
            "heads must have an even size, and share the key-value heads evenly"
        );
        Ok(config)
    }

    pub fn kv_heads(&self) -> usize {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    pub fn head_size(&self) -> usize {
        self.head_dim.unwrap_or(self.hidden_size / self.num_attention_heads)
    }

    pub fn rope_theta(&self) -> f64 {
        self.rope_parameters["rope_theta"].as_f64().or(self.rope_theta).unwrap_or(10_000.0)
    }
}

/// The weights, in the dtype that they were saved in. A matrix has a row for each of its outputs.
pub struct Checkpoint {
    pub config: Config,
    pub embeddings: DynTensor,
    pub layers: Vec<Layer>,
    pub final_norm: DynTensor,
    /// `None` if it is the embeddings.
    pub head: Option<DynTensor>,
}

pub struct Layer {
    pub attention_norm: DynTensor,
    /// The projections to queries, keys and values, stacked.
    pub qkv: DynTensor,
    pub attention_out: DynTensor,
    pub mlp_norm: DynTensor,
    /// The gate and up projections, stacked.
    pub gate_up: DynTensor,
    pub down: DynTensor,
}

impl Checkpoint {
    /// Takes the paths of `config.json` and `model.safetensors`.
    pub fn load(device: &Device, config: &Path, weights: &Path) -> Result<Self> {
        let cannot_read = |path: &Path| format!("cannot read {}", path.display());
        let read_config = || Config::parse(&fs::read_to_string(config)?);
        let config = read_config().with_context(|| cannot_read(config))?;
        let read_weights = || {
            // SAFETY: the file is only copied from, and nothing should change it meanwhile.
            let bytes = unsafe { Mmap::map(&fs::File::open(weights)?) }?;
            Self::upload(device, config, &SafeTensors::deserialize(&bytes)?)
        };
        read_weights().with_context(|| cannot_read(weights))
    }

    fn upload(device: &Device, config: Config, file: &SafeTensors<'_>) -> Result<Self> {
        let Config { hidden_size: width, intermediate_size: inner, vocab_size, .. } = config;
        let [queries, keys] = [config.num_attention_heads, config.kv_heads()]
            .map(|heads| heads.saturating_mul(config.head_size()));
        let stored = file.tensor("model.embed_tokens.weight")?.dtype();
        let dtype = match stored {
            Dtype::BF16 => DType::BF16,
            Dtype::F16 => DType::F16,
            Dtype::F32 => DType::F32,
            other => bail!("its weights are {other}, and only BF16, F16 and F32 work"),
        };
        // One tensor from the parts with these names and counts of rows. `row` is the shape of a row.
        let stack = |prefix: &str, parts: &[(&str, usize)], row: &[usize]| {
            let mut bytes = Vec::new();
            for &(part, rows) in parts {
                let (name, shape) = (format!("{prefix}{part}.weight"), [&[rows], row].concat());
                let tensor = file.tensor(&name)?;
                let found = (tensor.dtype(), tensor.shape());
                ensure!(
                    found == (stored, &shape),
                    "{name} is {found:?}, but should be {:?}",
                    (stored, shape)
                );
                bytes.extend_from_slice(tensor.data());
            }
            let shape = [&[parts.iter().map(|(_, rows)| rows).sum()], row].concat();
            Ok(DynTensor::from_bytes(device, dtype, &shape, &bytes)?)
        };
        let layer = |index| {
            let [own, attention, mlp] =
                ["", "self_attn.", "mlp."].map(|part| format!("model.layers.{index}.{part}"));
            Ok(Layer {
                attention_norm: stack(&own, &[("input_layernorm", width)], &[])?,
                qkv: stack(&attention, &[("q_proj", queries), ("k_proj", keys), ("v_proj", keys)], &[width])?,
                attention_out: stack(&attention, &[("o_proj", width)], &[queries])?,
                mlp_norm: stack(&own, &[("post_attention_layernorm", width)], &[])?,
                gate_up: stack(&mlp, &[("gate_proj", inner), ("up_proj", inner)], &[width])?,
                down: stack(&mlp, &[("down_proj", width)], &[inner])?,
            })
        };
        let head = || stack("", &[("lm_head", vocab_size)], &[width]);
        Ok(Self {
            embeddings: stack("model.", &[("embed_tokens", vocab_size)], &[width])?,
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?,
            final_norm: stack("model.", &[("norm", width)], &[])?,
            head: (!config.tie_word_embeddings).then(head).transpose()?,
            config,
        })
    }
}
