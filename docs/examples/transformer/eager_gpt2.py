"""Continue a text with a published GPT-2, on the GPT class that you wrote in mytorch.py.

    pip install huggingface_hub safetensors "tokenizers>=1"
    python -m docs.examples.transformer.eager_gpt2 course/build "The best way to learn is"

The first run downloads distilgpt2 (350 MB, by Hugging Face, Apache 2.0 licence) and keeps it. The
three libraries only fetch files and read them.
"""

import argparse
import importlib
import re
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from docs.examples.transformer import gpt, gpt2

# How the name of a parameter in gpt.py becomes its name in the GPT class.
RENAMINGS = {
    r"_table$": "s.weight",
    r"_w$": ".weight",
    r"_b$": ".bias",
    r"/(?=query|key|value|out)": "/attention.",
    r"^block(\d+)/": r"blocks.\1.",
}


def eager_name(name: str) -> str:
    """Turn a name such as "block0/key_w" into "blocks.0.attention.key.weight"."""
    for pattern, replacement in RENAMINGS.items():
        name = re.sub(pattern, replacement, name)
    return name


def load(mytorch: ModuleType, folder: Path) -> tuple[Any, gpt.Sizes]:
    """Return a GPT that has a published model's parameters, and its sizes."""
    values: dict[str, gpt.Array] = {}
    sizes = gpt2.load(SimpleNamespace(FeedBlob=values.__setitem__), folder)
    model, names = mytorch.GPT(*sizes), {eager_name(name): name for name in values}
    with mytorch.no_grad():
        for name, parameter in model.named_parameters():
            parameter.copy_(mytorch.tensor(values.pop(names[name])))
    return model, sizes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("build", type=Path, help="the folder that holds your mytorch.py")
    add("prompt", help="the text to continue")
    add("--model", default=gpt2.MODEL, help=f"a name on the hub, or a folder ({gpt2.MODEL})")
    add("--tokens", type=int, default=30, help="how many tokens to write (30)")
    add("--temperature", type=float, default=0.7, help="0 always takes the best token (0.7)")
    args = parser.parse_args()
    if not args.prompt or not args.temperature >= 0:
        parser.error("it needs a prompt, and a temperature of 0 or more")
    if not (args.build / "mytorch.py").is_file():
        parser.error(f"{args.build} has no mytorch.py")
    sys.path.insert(0, str(args.build))
    mytorch = importlib.import_module("mytorch")
    if not hasattr(mytorch, "GPT"):
        parser.error("your mytorch.py has no GPT yet, which is the stage modern-gpt")
    try:
        folder = gpt2.find(args.model)
        (model, sizes), tokenizer = load(mytorch, folder), gpt2.load_tokenizer(folder)
    except (OSError, ValueError, gpt2.library("safetensors").SafetensorError) as error:
        sys.exit(f"Cannot load the model. {error}")

    tokens, random = tokenizer.encode(args.prompt).ids, np.random.default_rng(0)
    with mytorch.no_grad():
        for _ in range(args.tokens):  # with no cache, each step reads the whole text again
            scores = model(mytorch.tensor(np.array([tokens[-sizes.context :]])))
            tokens.append(gpt.choose(scores.numpy()[0, -1], args.temperature, random))
    encoding = sys.stdout.encoding or "utf-8"  # the model may write any character
    print(tokenizer.decode(tokens).encode(encoding, "replace").decode(encoding))


if __name__ == "__main__":
    main()
