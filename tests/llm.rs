//! The model of `examples/llm`, with tiny random weights, against a plain implementation in f64.

#[path = "../examples/llm/src/checkpoint.rs"]
mod checkpoint;
mod common;
#[path = "../examples/llm/src/model.rs"]
mod model;
#[path = "../examples/llm/src/ops.rs"]
mod ops;

use std::{collections::HashMap, fs};

use anyhow::Result;
use checkpoint::Checkpoint;
use model::Model;
use safetensors::{Dtype, tensor::TensorView};
use serde_json::{Value, json};
use skudo::{CpuOptions, Device, DeviceKind, bf16};

const WIDTH: usize = 72;
const INNER: usize = 300;
const HEADS: usize = 6;
const KV_HEADS: usize = 2;
const SIZE: usize = 16;
const LAYERS: usize = 2;
/// Enough for threads to share the last product.
const VOCABULARY: usize = 900;
/// With the steps, it passes the 32 lanes of a sum.
const PROMPT: usize = 31;
const STEPS: usize = 4;

/// Each tensor's shape and elements, by its name without `.weight`.
struct Weights(HashMap<String, (Vec<usize>, Vec<bf16>)>);

impl Weights {
    fn random() -> Self {
        let layer = [
            ("input_layernorm", vec![WIDTH]),
            ("self_attn.q_proj", vec![HEADS * SIZE, WIDTH]),
            ("self_attn.k_proj", vec![KV_HEADS * SIZE, WIDTH]),
            ("self_attn.v_proj", vec![KV_HEADS * SIZE, WIDTH]),
            ("self_attn.o_proj", vec![WIDTH, HEADS * SIZE]),
            ("post_attention_layernorm", vec![WIDTH]),
            ("mlp.gate_proj", vec![INNER, WIDTH]),
            ("mlp.up_proj", vec![INNER, WIDTH]),
            ("mlp.down_proj", vec![WIDTH, INNER]),
        ];
        let layers = (0..LAYERS).flat_map(|index| {
            layer.clone().map(|(name, shape)| (format!("model.layers.{index}.{name}"), shape))
        });
        let ends = [
            ("model.embed_tokens", vec![VOCABULARY, WIDTH]),
            ("model.norm", vec![WIDTH]),
            ("lm_head", vec![VOCABULARY, WIDTH]),
        ];
        let mut rng = fastrand::Rng::with_seed(5);
        let fill = |(name, shape): (String, Vec<usize>)| {
            let offset = if shape.len() == 1 { 1.0 } else { 0.0 };
            let elements =
                (0..shape.iter().product()).map(|_: usize| bf16::from_f32(offset + 0.6 * rng.f32() - 0.3));
            let elements = elements.collect();
            (name, (shape, elements))
        };
        Self(layers.chain(ends.map(|(name, shape)| (name.to_owned(), shape))).map(fill).collect())
    }

    /// Saves them with a config that has these changes, and loads that.
    fn load(&self, device: &Device, changes: Value) -> Result<Checkpoint> {
        let mut config = json!({
            "model_type": "llama", "hidden_size": WIDTH, "intermediate_size": INNER, "vocab_size": VOCABULARY,
            "num_attention_heads": HEADS, "num_key_value_heads": KV_HEADS, "head_dim": SIZE, "num_hidden_layers": LAYERS,
            "max_position_embeddings": 40, "rms_norm_eps": 1e-5, "rope_theta": 500, "rope_scaling": null,
        });
        changes.as_object().unwrap().iter().for_each(|(key, value)| config[key] = value.clone());
        let folder = tempfile::tempdir()?;
        let paths = ["config.json", "model.safetensors"].map(|name| folder.path().join(name));
        fs::write(&paths[0], config.to_string())?;
        let views = self.0.iter().map(|(name, (shape, elements))| {
            (
                format!("{name}.weight"),
                TensorView::new(Dtype::BF16, shape.clone(), bytemuck::cast_slice(elements)).unwrap(),
            )
        });
        safetensors::serialize_to_file(views, None, &paths[1])?;
        Checkpoint::load(device, &paths[0], &paths[1])
    }

    fn get(&self, name: &str) -> Vec<f64> {
        self.0[name].1.iter().map(|weight| weight.to_f64()).collect()
    }

    fn times(&self, name: &str, x: &[f64]) -> Vec<f64> {
        self.get(name).chunks(x.len()).map(|row| dot(row, x)).collect()
    }

    fn norm(&self, name: &str, x: &[f64]) -> Vec<f64> {
        let root = (dot(x, x) / x.len() as f64 + 1e-5).sqrt();
        x.iter().zip(self.get(name)).map(|(x, weight)| x / root * weight).collect()
    }

    /// The logits that follow each token.
    fn logits(&self, tokens: &[u32]) -> Vec<Vec<f64>> {
        let mut caches = vec![Vec::<[Vec<f64>; 2]>::new(); LAYERS];
        let read = |(position, &token): (usize, &u32)| {
            let mut x = self.get("model.embed_tokens")[token as usize * WIDTH..][..WIDTH].to_vec();
            for (layer, cache) in caches.iter_mut().enumerate() {
                let own = |name: &str| format!("model.layers.{layer}.{name}");
                let normed = self.norm(&own("input_layernorm"), &x);
                let [q, k, v] =
                    ["q", "k", "v"].map(|part| self.times(&own(&format!("self_attn.{part}_proj")), &normed));
                cache.push([rotated(&k, position), v]);
                add(&mut x, self.times(&own("self_attn.o_proj"), &attention(&rotated(&q, position), cache)));

                let normed = self.norm(&own("post_attention_layernorm"), &x);
                let [gate, up] = ["mlp.gate_proj", "mlp.up_proj"].map(|name| self.times(&own(name), &normed));
                let gated =
                    Vec::from_iter(gate.iter().zip(up).map(|(gate, up)| gate / (1.0 + (-gate).exp()) * up));
                add(&mut x, self.times(&own("mlp.down_proj"), &gated));
            }
            self.times("lm_head", &self.norm("model.norm", &x))
        };
        tokens.iter().enumerate().map(read).collect()
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add(x: &mut [f64], update: Vec<f64>) {
    x.iter_mut().zip(update).for_each(|(x, update)| *x += update);
}

fn rotated(heads: &[f64], position: usize) -> Vec<f64> {
    let element = |(index, x): (usize, &f64)| {
        let pair = index % (SIZE / 2);
        let (sin, cos) = (position as f64 / 500f64.powf(2.0 * pair as f64 / SIZE as f64)).sin_cos();
        x * cos
            + sin * if index % SIZE < SIZE / 2 { -heads[index + SIZE / 2] } else { heads[index - SIZE / 2] }
    };
    heads.iter().enumerate().map(element).collect()
}

fn attention(queries: &[f64], cache: &[[Vec<f64>; 2]]) -> Vec<f64> {
    let head = |(head, query): (usize, &[f64])| {
        let first = head / (HEADS / KV_HEADS) * SIZE;
        let powers = Vec::from_iter(
            cache.iter().map(|[key, _]| (dot(query, &key[first..]) / (SIZE as f64).sqrt()).exp()),
        );
        let mean = |channel| {
            dot(&powers, &Vec::from_iter(cache.iter().map(|[_, value]| value[channel])))
                / powers.iter().sum::<f64>()
        };
        (first..first + SIZE).map(mean).collect::<Vec<_>>()
    };
    queries.chunks(SIZE).enumerate().flat_map(head).collect()
}

/// The prompt with the new tokens, and each step's logits.
fn decode(weights: &Weights, device: &Device, at_once: usize) -> Result<(Vec<u32>, Vec<Vec<f32>>)> {
    let checkpoint = weights.load(device, json!({}))?;
    let model = Model::new(device, &checkpoint, PROMPT + STEPS - 1)?;
    let mut tokens = Vec::from_iter((0..PROMPT).map(|index| (index * index * 7 % VOCABULARY) as u32));
    let (mut history, mut all, mut read) = (model.empty_history()?, Vec::new(), 0);
    for _ in 0..STEPS {
        let logits = model.read(&mut history, &tokens[read..], at_once)?;
        read = tokens.len();
        tokens.push(model.most_likely(&logits)?);
        all.push(logits.to_vec()?);
    }
    Ok((tokens, all))
}

#[test]
fn logits_are_right_and_have_the_same_bits_on_any_device_however_the_prompt_is_read() -> Result<()> {
    let (weights, serial) =
        (Weights::random(), Device::cpu_with(CpuOptions { threads: 1, ..CpuOptions::default() }));
    let (tokens, first) = decode(&weights, &serial, 1)?;
    let exact = &weights.logits(&tokens)[PROMPT - 1..][..STEPS];
    let greatest =
        |logits: &Vec<f64>| (0..VOCABULARY).max_by(|&a, &b| logits[a].total_cmp(&logits[b])).unwrap() as u32;
    assert_eq!(tokens[PROMPT..], Vec::from_iter(exact.iter().map(greatest)));

    let bits = |logits: &[Vec<f32>]| Vec::from_iter(logits.concat().into_iter().map(f32::to_bits));
    for device in common::devices() {
        let is_cpu = device.id().kind == DeviceKind::Cpu;
        for at_once in [PROMPT, 7, 1].into_iter().take(if is_cpu { 3 } else { 1 }) {
            let (own_tokens, logits) = decode(&weights, &device, at_once)?;
            assert_eq!(own_tokens, tokens, "{device:?}");
            let errors = logits
                .concat()
                .into_iter()
                .zip(exact.concat())
                .map(|(got, want)| (f64::from(got) - want).abs());
            assert_eq!(errors.filter(|error| error.is_nan() || *error > 1e-4).count(), 0, "{device:?}");
            assert!(
                device.id().kind == DeviceKind::Wgpu || bits(&logits) == bits(&first),
                "{device:?}, {at_once} at once"
            );
        }
    }
    Ok(())
}

#[test]
fn mistakes_are_errors_that_name_the_cause() -> Result<()> {
    fn assert_names<T>(outcome: Result<T>, cause: &str) {
        let message = format!("{:#}", outcome.err().unwrap());
        assert!(message.contains(cause), "{message}");
    }
    let (weights, device) = (Weights::random(), Device::cpu());
    for (changes, cause) in [
        (json!({ "model_type": "gpt2" }), "unsupported architecture: model_type is \"gpt2\""),
        (json!({ "rope_scaling": { "factor": 8 } }), "rope_scaling"),
        (json!({ "num_key_value_heads": 0 }), "share the key-value heads"),
        (json!({ "num_hidden_layers": 3 }), "model.layers.2.input_layernorm.weight"),
        (
            json!({ "intermediate_size": 7 }),
            "gate_proj.weight is (BF16, [300, 72]), but should be (BF16, [7, 72])",
        ),
    ] {
        assert_names(weights.load(&device, changes), cause);
    }
    assert_names(
        Checkpoint::load(&device, "absent.json".as_ref(), "absent".as_ref()),
        "cannot read absent.json",
    );

    let checkpoint = weights.load(&device, json!({}))?;
    assert_names(Model::new(&device, &checkpoint, 41), "a context of 41, but the model's is 40");
    let model = Model::new(&device, &checkpoint, 40)?;
    assert_names(model.read(&mut model.empty_history()?, &[], 1), "no tokens");
    assert_names(model.read(&mut model.empty_history()?, &[900], 1), "no token 900");
    Ok(())
}
