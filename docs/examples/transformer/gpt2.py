"""Continue a text with a published GPT-2, on minicaffe or on the framework that you built.

    pip install huggingface_hub safetensors "tokenizers>=1"
    python -m docs.examples.transformer.gpt2 "The best way to learn is"

The first run downloads distilgpt2 (350 MB, by Hugging Face, Apache 2.0 licence) and keeps it. The
three libraries only fetch files and read them. The model is `transformer` in gpt.py.
"""

import argparse
import importlib
import io
import itertools
import json
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from docs.examples.transformer import frameworks, gpt

MODEL = "distilbert/distilgpt2"
INSTALL = 'Run: pip install huggingface_hub safetensors "tokenizers>=1"'
FILES = ["config.json", "model.safetensors", "tokenizer.json"]
# The settings of config.json that `transformer` has built in. Each is also the file's default.
SETTINGS = {
    "model_type": "gpt2",
    "activation_function": "gelu_new",
    "layer_norm_epsilon": 1e-5,
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "tie_word_embeddings": True,
}
# The published name of each layer of a block, and ours. One of theirs holds three side by side.
LAYERS = {
    "ln_1": ["norm1"],
    "attn.c_attn": ["query", "key", "value"],
    "attn.c_proj": ["out"],
    "ln_2": ["norm2"],
    "mlp.c_fc": ["up"],
    "mlp.c_proj": ["down"],
}


def library(name: str) -> ModuleType:
    """Import one of this program's libraries, or say how to get them."""
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        sys.exit(f"{error}. {INSTALL}")


def find(model: str) -> Path:
    """Return the folder of a model's files. Unless `model` is a folder, they come from the hub."""
    folder = Path(model)
    if not folder.is_dir():
        try:
            folder = Path(library("huggingface_hub").snapshot_download(model, allow_patterns=FILES))
        except Exception as error:  # the client's classes depend on its version
            raise OSError(f"{model} is no folder, and the hub did not give it: {error}") from error
    if missing := [name for name in FILES if not (folder / name).is_file()]:
        raise OSError(f"{model} has no {' and no '.join(missing)}.")
    return folder


def load(fw: gpt.Framework, folder: Path) -> gpt.Sizes:
    """Feed a published model's parameters under our names, and return its sizes."""
    try:
        config = json.loads((folder / "config.json").read_bytes())
    except ValueError as error:
        raise ValueError(f"config.json is damaged: {error}") from error
    for key, ours in SETTINGS.items():
        if config.get(key, ours) != ours:
            raise ValueError(f"This model's {key} is {config[key]!r}, and GPT-2's is {ours!r}.")
    keys = ("vocab_size", "n_positions", "n_embd", "n_head", "n_layer")
    if missing := [key for key in keys if key not in config]:
        raise ValueError(f"config.json does not give {missing[0]}.")
    sizes = gpt.Sizes(*(config[key] for key in keys))

    def read(name: str) -> gpt.Array:
        # What has been read of an open file counts as memory in use, so each tensor opens it anew.
        with library("safetensors").safe_open(folder / "model.safetensors", "numpy") as file:
            stored = name if name in set(file.keys()) else f"transformer.{name}"
            return np.asarray(file.get_tensor(stored), np.float32)

    fw.FeedBlob("token_table", read("wte.weight"))
    fw.FeedBlob("position_table", read("wpe.weight"))
    fw.FeedBlob("scores_b", np.zeros(sizes.vocabulary, np.float32))
    layers = {"ln_f": ["norm"]}
    for number, theirs in itertools.product(range(sizes.blocks), LAYERS):
        layers[f"h.{number}.{theirs}"] = [f"block{number}/{name}" for name in LAYERS[theirs]]
    for (theirs, names), kind in itertools.product(layers.items(), ["weight", "bias"]):
        # Their matrices are (inputs, outputs), and FC's are (outputs, inputs).
        parts = np.split(read(f"{theirs}.{kind}").T, len(names))
        for name, part in zip(names, parts, strict=True):
            fw.FeedBlob(f"{name}_{kind[0]}", np.ascontiguousarray(part))
    return sizes


def load_tokenizer(folder: Path) -> Any:
    """Return the object that cuts a text into a model's tokens, and joins them again."""
    tokenizers = library("tokenizers")
    if tokenizers.__version__.startswith("0."):
        sys.exit(f"tokenizers {tokenizers.__version__} is too old. {INSTALL}")
    try:
        return tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
    except ValueError as error:
        raise ValueError(f"tokenizer.json is damaged: {error}") from error


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("prompt", help="the text to continue")
    add("--model", default=MODEL, help=f"a name on the hub, or a folder ({MODEL})")
    add("--tokens", type=int, default=50, help="the most tokens to write (50)")
    add("--temperature", type=float, default=0.7, help="0 always takes the best token (0.7)")
    add("--seed", type=int, default=0, help="another seed gives another text (0)")
    add("--mycaffe", type=Path, metavar="FOLDER", help="use the framework in your build folder")
    args = parser.parse_args()
    if not args.prompt:
        parser.error("the prompt is empty")
    for name in ("tokens", "temperature", "seed"):
        if not getattr(args, name) >= 0:
            parser.error(f"--{name} must be 0 or more")
    try:
        fw = frameworks.learners(args.mycaffe) if args.mycaffe else frameworks.ours()
        folder = find(args.model)
        sizes, tokenizer = load(fw, folder), load_tokenizer(folder)
    except (OSError, ValueError, library("safetensors").SafetensorError) as error:
        sys.exit(f"Cannot load the model. {error}")

    prompt, end = tokenizer.encode(args.prompt).ids, tokenizer.token_to_id("<|endoftext|>")
    if len(prompt) > sizes.context:
        print(f"Only the prompt's last {sizes.context} tokens are read.", file=sys.stderr)
    if isinstance(sys.stdout, io.TextIOWrapper):  # the model may write any character
        sys.stdout.reconfigure(errors="replace")
    print(args.prompt, end="", flush=True)
    stream = tokenizer.decode_stream()  # a character may take several tokens
    tokens = gpt.write(fw, sizes, prompt, args.temperature, args.seed)
    for token in itertools.takewhile(lambda t: t != end, itertools.islice(tokens, args.tokens)):
        print(stream.step(token) or "", end="", flush=True)
    print()


if __name__ == "__main__":
    main()
