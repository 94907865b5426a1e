//! Runs a Llama-style language model, with every tensor op in skudo.

mod checkpoint;
mod model;
mod ops;

use std::{
    io::{self, Write},
    num::NonZeroUsize,
    path::{Path, PathBuf},
    process::ExitCode,
    time::Instant,
};

use anyhow::{Context, Error, Result, ensure};
use clap::Parser;
use skudo::Device;
use tokenizers::Tokenizer;
use xxhash_rust::xxh3::Xxh3;

use crate::{checkpoint::Checkpoint, model::Model};

/// Continues a prompt greedily.
#[derive(Parser)]
struct Args {
    /// A folder with config.json, model.safetensors and tokenizer.json, or a name on the Hugging Face Hub
    model: String,
    /// The text to continue. No chat template is applied
    prompt: String,
    /// How many tokens to add
    #[arg(long, default_value = "64")]
    steps: NonZeroUsize,
    /// Such as cpu, cuda:1 or wgpu [default: a GPU if there is one]
    #[arg(long)]
    device: Option<Device>,
    /// How many of the prompt's tokens to read in each pass
    #[arg(long, default_value = "64")]
    at_once: NonZeroUsize,
    /// Print the new tokens, the speed of decoding and a hash of every step's logits, instead of the text
    #[arg(long)]
    json: bool,
}

fn main() -> ExitCode {
    let outcome = generate(Args::parse()).inspect_err(|error| eprintln!("error: {error:#}"));
    if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn generate(Args { model, prompt, steps, device, at_once, json }: Args) -> Result<()> {
    let (device, file) = (device.map_or_else(Device::best, Ok)?, |name| find(&model, name));
    let checkpoint = Checkpoint::load(&device, &file("config.json")?, &file("model.safetensors")?)?;
    let tokenizer = file("tokenizer.json")?;
    let mut tokenizer = Tokenizer::from_file(&tokenizer)
        .map_err(Error::from_boxed)
        .with_context(|| format!("cannot read {}", tokenizer.display()))?;
    tokenizer.with_padding(None).with_truncation(None).map_err(Error::from_boxed)?;
    let prompt = tokenizer.encode(prompt, true).map_err(Error::from_boxed)?.get_ids().to_vec();

    // The last new token is never read.
    let model = Model::new(&device, &checkpoint, prompt.len().saturating_add(steps.get() - 1))?;
    let (mut history, mut text, mut out) =
        (model.empty_history()?, tokenizer.decode_stream(true), io::stdout());
    // How a token is spelled can depend on those before it.
    for &token in &prompt {
        text.step(token).map_err(Error::from_boxed)?;
    }
    let (mut tokens, mut digest, mut started) = (Vec::new(), Xxh3::new(), None);
    for step in 0..steps.get() {
        let unread = if step == 0 { &prompt } else { &tokens[step - 1..] };
        let logits = model.read(&mut history, unread, at_once.get())?;
        tokens.push(model.most_likely(&logits)?);
        started.get_or_insert_with(Instant::now);
        if json {
            digest.update(&logits.to_bytes()?);
        } else if let Some(piece) = text.step(tokens[step]).map_err(Error::from_boxed)? {
            write!(out, "{piece}").and_then(|()| out.flush())?;
        }
    }
    if json {
        let speed = started.map(|started| (tokens.len() - 1) as f64 / started.elapsed().as_secs_f64());
        let digest = format!("{:016x}", digest.digest());
        write!(
            out,
            "{}",
            serde_json::json!({ "tokens": tokens, "tokens_per_second": speed, "logits_digest": digest })
        )?;
    }
    Ok(writeln!(out)?)
}

/// Where one of a model's files is. A name on the hub has the form `owner/model`.
fn find(model: &str, file: &str) -> Result<PathBuf> {
    #[cfg(feature = "download")]
    if let Some((owner, name)) = model.split_once('/')
        && !Path::new(model).exists()
        && !owner.trim_start_matches('.').is_empty()
        && !name.contains('/')
    {
        let download =
            || hf_hub::HFClientSync::new()?.model(owner, name).download_file().filename(file).send();
        return download()
            .with_context(|| format!("{model} is not a folder, and its {file} cannot be downloaded"));
    }
    ensure!(Path::new(model).is_dir(), "{model} is not a folder");
    Ok(Path::new(model).join(file))
}
