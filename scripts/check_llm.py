#!/usr/bin/env python3
"""Checks examples/llm on a real model: its tokens against Transformers' in f32, and its digest on each device.

It needs PyTorch and Transformers. The simulated GPUs take a few minutes.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

PROMPTS = ["The capital of France is", "def fibonacci(n):", "Über den Wolken, 1974: a song that " * 9]
STEPS = 64

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("program", type=Path, help="the built example")
parser.add_argument("model", help="a folder, or a name on the hub")
options = parser.parse_args()
failures: list[str] = []


def decode(prompt: str, *flags: str, device: str = "cpu", **settings: str) -> Any:
    simulator = [] if device == "cpu" else [Path(__file__).with_name("simulated-gpus")]
    command = [*simulator, options.program, options.model, prompt, "--json", "--device", device, *flags]
    return json.loads(subprocess.check_output(command, env=os.environ | settings))


def check(what: str, got: object, want: object) -> None:
    print("same:" if got == want else "DIFFERENT:", what, flush=True)
    failures.extend([what] if got != want else [])


tokenizer = AutoTokenizer.from_pretrained(options.model)
model = AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32)
for prompt in PROMPTS:
    ids = tokenizer(prompt, return_tensors="pt")
    theirs = model.generate(**ids, max_new_tokens=STEPS, do_sample=False, eos_token_id=None)[0, -STEPS:]
    ours = decode(prompt, f"--steps={STEPS}")
    check(f"tokens after {prompt[:24]!r}", ours["tokens"], theirs.tolist())

digest = decode(PROMPTS[-1], "--steps=3")["logits_digest"]
check("digest, token by token", decode(PROMPTS[-1], "--steps=3", "--at-once=1")["logits_digest"], digest)
for name, value in ("SKUDO_THREADS", "1"), ("SKUDO_ISA", "baseline"), ("SKUDO_ISA", "avx2"):
    check(
        f"digest with {name}={value}",
        decode(PROMPTS[-1], "--steps=3", **{name: value})["logits_digest"],
        digest,
    )
digest = decode("Hello", "--steps=2")["logits_digest"]
for device in "cuda", "hip":
    check(
        f"digest on simulated {device}", decode("Hello", "--steps=2", device=device)["logits_digest"], digest
    )
sys.exit(bool(failures))
