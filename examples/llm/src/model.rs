//! The forward pass. It only makes views and runs regions on them, so it works on any device.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use skudo::{Device, DynTensor, InPlace, InPlaceOf, PlanCache, Tensor};

use crate::{
    checkpoint::{Checkpoint, Config},
    ops::Ops,
};

/// A model with room for so many tokens.
pub struct Model<'a> {
    checkpoint: &'a Checkpoint,
    ops: Ops,
    plans: PlanCache,
    /// 0, 1, 2 and so on.
    indices: Tensor<i32, 1>,
    /// RoPE's cosines and sines, as `[position, 1, pair]`.
    angles: [Tensor<f32, 3>; 2],
    context: usize,
}

/// What a model has read.
pub struct History {
    layers: Vec<Cache>,
    len: usize,
}

/// A layer's keys are `[head, position, channel]` and its values `[head, channel, position]`, so that both of attention's
/// products are along adjacent elements.
struct Cache {
    keys: Tensor<f32, 3>,
    values: Tensor<f32, 3>,
}

/// A row for each token.
type Rows = Tensor<f32, 2>;

impl<'a> Model<'a> {
    pub fn new(device: &Device, checkpoint: &'a Checkpoint, context: usize) -> Result<Self> {
        let (config, limit) = (&checkpoint.config, checkpoint.config.max_position_embeddings);
        ensure!(
            context <= limit,
            "the prompt and the steps need a context of {context}, but the model's is {limit}"
        );
        let (ops, plans) = (Ops::new(config, checkpoint.embeddings.dtype())?, PlanCache::new(device));

        let pairs = config.head_size() / 2;
        let indices = Vec::from_iter(0..i32::try_from(context.max(pairs))?);
        let indices = Tensor::from_slice(device, [indices.len()], &indices)?;
        let first = |count| indices.view().narrow(0, 0..count);
        let table = || Tensor::zeros(device, [context, 1, pairs]);
        let mut angles = [table()?, table()?];
        plans.run(
            &ops.angles,
            (first(context)?.reshape([context, 1, 1])?, first(pairs)?),
            &mut angles[..],
        )?;
        Ok(Self { checkpoint, ops, plans, indices, angles, context })
    }

    pub fn empty_history(&self) -> Result<History> {
        let (heads, size) = (self.checkpoint.config.kv_heads(), self.checkpoint.config.head_size());
        let cache = |_| {
            let keys = Tensor::zeros(&self.plans, [heads, self.context, size])?;
            Ok(Cache { keys, values: Tensor::zeros(&self.plans, [heads, size, self.context])? })
        };
        Ok(History { layers: self.checkpoint.layers.iter().map(cache).collect::<Result<_>>()?, len: 0 })
    }

    /// Reads more tokens, `at_once` of them in each pass, and gives the logits of the next. No bit depends on `at_once`.
    pub fn read(&self, history: &mut History, tokens: &[u32], at_once: usize) -> Result<Rows> {
        let Checkpoint { config, embeddings, head, .. } = self.checkpoint;
        let mut passes = tokens.chunks(at_once).map(|tokens| self.forward(history, tokens));
        let hidden =
            passes.try_fold(None, |_, hidden| hidden.map(Some))?.context("the prompt has no tokens")?;
        let count = hidden.layout().shape()[0];
        let (last, mut logits) =
            (hidden.view().narrow(0, count - 1..count)?, self.rows(1, config.vocab_size)?);
        let out = logits.view_mut().transpose(0, 1)?;
        self.plans.run(&self.ops.project, (head.as_ref().unwrap_or(embeddings), last), out)?;
        Ok(logits)
    }

    pub fn most_likely(&self, logits: &Rows) -> Result<u32> {
        let mut token = Tensor::<u32, 2>::zeros(&self.plans, [1, 1])?;
        self.plans.run(&self.ops.argmax, logits, &mut token)?;
        Ok(token.to_vec()?[0])
    }

    /// The last hidden state of each token.
    fn forward(&self, history: &mut History, tokens: &[u32]) -> Result<Rows> {
        let Self {
            checkpoint: Checkpoint { config, embeddings, layers, final_norm, .. }, ops, plans, ..
        } = self;
        let Config { hidden_size: width, intermediate_size: inner, num_attention_heads: heads, .. } = *config;
        let (count, size) = (tokens.len(), config.head_size());
        let positions = history.len..history.len + count;

        // `update` is what the last block adds to the residual stream.
        let [stream, update, normed, qkv, attended, gate_up, gated] =
            [width, width, width, (heads + 2 * config.kv_heads()) * size, heads * size, 2 * inner, inner]
                .map(|width| self.rows(count, width));
        let (stream, update, normed) = (&mut stream?, &mut update?, &mut normed?);
        let (qkv, attended, gate_up, gated) = (&mut qkv?, &mut attended?, &mut gate_up?, &mut gated?);
        let scores = &mut self.rows(count, heads * positions.end)?;

        for (row, &token) in tokens.iter().enumerate() {
            let embedding = embeddings.view().narrow(0, token as usize..token as usize + 1);
            let embedding = embedding.with_context(|| format!("the model has no token {token}"))?;
            plans.run(&ops.widen, embedding, update.view_mut().narrow(0, row..row + 1)?)?;
        }
        let mut add_and_norm = |update: &Rows, weight: &DynTensor, normed: &mut Rows| {
            plans.run(&ops.add_and_norm, (InPlace, update, weight), (&mut *stream, normed))
        };
        for (layer, cache) in layers.iter().zip(&mut history.layers) {
            add_and_norm(update, &layer.attention_norm, normed)?;
            self.project(&layer.qkv, normed, qkv)?;
            self.attend(positions.clone(), qkv, cache, scores, attended)?;
            self.project(&layer.attention_out, attended, update)?;

            add_and_norm(update, &layer.mlp_norm, normed)?;
            self.project(&layer.gate_up, normed, gate_up)?;
            plans.run(&ops.gate, gate_up.view().split_at(1, inner)?, &mut *gated)?;
            self.project(&layer.down, gated, update)?;
        }
        let mut hidden = self.rows(count, width)?;
        add_and_norm(update, final_norm, &mut hidden)?;
        history.len = positions.end;
        Ok(hidden)
    }

    /// Adds the keys and values at these positions to the cache, and has their queries attend to it.
    fn attend(
        &self,
        positions: Range<usize>,
        qkv: &mut Rows,
        cache: &mut Cache,
        scores: &mut Rows,
        attended: &mut Rows,
    ) -> Result<()> {
        let Self { checkpoint: Checkpoint { config, .. }, ops, plans, .. } = self;
        let (heads, kv_heads, size) = (config.num_attention_heads, config.kv_heads(), config.head_size());
        let (count, seen, group) = (positions.len(), positions.end, heads / kv_heads);

        let mut qkv = qkv.view_mut().reshape([count, heads + 2 * kv_heads, size])?;
        let [cos, sin] = self.angles.each_ref().map(|table| table.view().narrow(0, positions.clone()));
        let halves = qkv.view_mut().narrow(1, 0..heads + kv_heads)?.split_at(2, size / 2)?;
        plans.run(&ops.rope, (InPlaceOf(0), InPlaceOf(1), cos?, sin?), halves)?;

        let (queries, rest) = qkv.view().split_at(1, heads)?;
        let (keys, values) = rest.transpose(0, 1)?.split_at(0, kv_heads)?;
        plans.run(&ops.copy, keys, cache.keys.view_mut().narrow(1, positions.clone())?)?;
        plans.run(
            &ops.copy,
            values,
            cache.values.view_mut().transpose(1, 2)?.narrow(1, positions.clone())?,
        )?;

        // Each key-value head is broadcast to its group of query heads.
        let keys = cache.keys.view().narrow(1, 0..seen)?.reshape([kv_heads, 1, seen, size])?;
        let values = cache.values.view().narrow(2, 0..seen)?.reshape([kv_heads, 1, size, seen])?;
        let queries = queries.reshape([count, kv_heads, group, 1, size])?;
        plans.run(
            &ops.dot,
            (keys, queries),
            scores.view_mut().reshape([count, kv_heads, group, seen, 1])?,
        )?;

        let own = self.indices.view().narrow(0, positions)?.reshape([count, 1, 1])?;
        let mask = (InPlace, own, self.indices.view().narrow(0, 0..seen)?);
        plans.run(&ops.causal_softmax, mask, scores.view_mut().reshape([count, heads, seen])?)?;

        let shares = scores.view().reshape([count, kv_heads, group, 1, seen])?;
        Ok(plans.run(
            &ops.dot,
            (values, shares),
            attended.view_mut().reshape([count, kv_heads, group, size, 1])?,
        )?)
    }

    fn project(&self, matrix: &DynTensor, x: &Rows, out: &mut Rows) -> Result<()> {
        let ([count, inputs], [_, outputs]) = (x.layout().shape(), out.layout().shape());
        let x = x.view().reshape([count, 1, inputs])?;
        Ok(self.plans.run(&self.ops.project, (matrix, x), out.view_mut().reshape([count, outputs, 1])?)?)
    }

    fn rows(&self, count: usize, width: usize) -> Result<Rows> {
        Ok(Tensor::zeros(&self.plans, [count, width])?)
    }
}
