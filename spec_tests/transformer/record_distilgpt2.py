"""Record what `transformers` computes with distilgpt2, into distilgpt2.npz beside this file.

    pip install torch transformers
    python spec_tests/transformer/record_distilgpt2.py

To keep the file small, it holds every logit after the first prompt, and every 97th for the rest.
"""

from pathlib import Path

import numpy as np
import torch
import transformers

MODEL, STRIDE, NEW_TOKENS = "distilbert/distilgpt2", 97, 20
PROMPTS = [
    "The best way to learn is",
    "A",
    "def mean(numbers):\n    return",
    "Zürich, 東京 and São Paulo are",
    " ".join(f"Ray {n} is bent by {n * n % 47} degrees." for n in range(110)),  # 880 tokens
]

tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
model = transformers.GPT2LMHeadModel.from_pretrained(MODEL).eval()
answers = {"stride": STRIDE, "made_by": f"transformers {transformers.__version__}"}
for number, prompt in enumerate(PROMPTS):
    tokens = tokenizer(prompt).input_ids
    result = model.generate(
        torch.tensor([tokens]),
        max_new_tokens=NEW_TOKENS,
        do_sample=False,
        output_logits=True,
        return_dict_in_generate=True,
    )
    logits, written = torch.cat(result.logits).numpy(), result.sequences[0, len(tokens) :].numpy()
    one = {"prompt": prompt, "tokens": tokens, "logits": logits[:, ::STRIDE], "written": written}
    one["text"] = tokenizer.decode(written)
    answers.update({f"{key}{number}": value for key, value in one.items()})
    answers.setdefault("all_logits", logits[0])
np.savez_compressed(Path(__file__).with_name("distilgpt2.npz"), **answers)
