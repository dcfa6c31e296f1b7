"""A transformer of GPT-2's design: its net, how to train it, and how to write with it.

This file imports no framework. Each function is handed one as `fw`, which must have Net, FeedBlob,
FetchBlob, CreateNet and RunNet. So the same code runs on minicaffe, on real Caffe2, and on the
mycaffe.py that a learner writes in the course. The parameters are blobs of the current workspace.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Framework = Net = Any  # each framework has its own classes
_net_numbers = itertools.count()  # no two nets of a workspace may have the same name


class Sizes(NamedTuple):
    """All that differs between a toy and GPT-2, apart from the values of the parameters."""

    vocabulary: int  # how many different tokens there are
    context: int = 32  # the most tokens that the model can read
    width: int = 64  # how many numbers stand for each token
    heads: int = 4
    blocks: int = 2


def transformer(net: Net, sizes: Sizes, batch: int = 1, cache: Sequence[str] = ()) -> None:
    """Append operators that read "tokens", "positions" and "mask", and write "scores"."""
    head_width = sizes.width // sizes.heads

    def linear(x: str, name: str) -> Any:
        return net.FC([x, f"{name}_w", f"{name}_b"], name)

    def norm(x: str, name: str) -> Any:
        outputs = [name, f"{name}_mean", f"{name}_std"]
        return net.LayerNorm([x, f"{name}_w", f"{name}_b"], outputs, elementwise_affine=1)[0]

    def heads(x: str, name: str) -> Any:  # (batch·T, width) -> (batch, heads, T, head_width)
        net.Reshape(x, [x, f"{x}_shape"], shape=[batch, -1, sizes.heads, head_width])
        return net.Transpose(x, name, axes=[0, 2, 1, 3])

    # x has a row for each token of each text in the batch.
    x = net.Gather(["token_table", "tokens"], "embedded", dense_gradient=1)
    x = net.Sum([x, net.Gather(["position_table", "positions"], "placed", dense_gradient=1)], x)
    for b in (f"block{number}/" for number in range(sizes.blocks)):
        # Attention. "match" and "attention" have a row for each query and a column for each key.
        h = norm(x, b + "norm1")
        q, k, v = (heads(linear(h, b + name), b + name[0]) for name in ("query", "key", "value"))
        if cache:  # the keys and values of earlier tokens go in front of the new ones
            old, new = cache
            k, _ = net.Concat([f"{k}_{old}", k], [f"{k}_{new}", b + "lengths"], axis=2)
            v, _ = net.Concat([f"{v}_{old}", v], [f"{v}_{new}", b + "lengths"], axis=2)
        h = net.BatchMatMul([net.Scale(q, q, scale=head_width**-0.5), k], b + "match", trans_b=1)
        h = net.Softmax(net.Sum([h, "mask"], h), b + "attention", axis=3)
        h = net.Transpose(net.BatchMatMul([h, v], b + "mixed"), b + "joined", axes=[0, 2, 1, 3])
        h, _ = net.Reshape(h, [h, f"{h}_shape"], shape=[-1, sizes.width])
        x = net.Sum([linear(h, b + "out"), x], b + "out")

        # Two FCs, up to four times the width and back down.
        h = net.Gelu(linear(norm(x, b + "norm2"), b + "up"), b + "gelu", fast_gelu=1)
        x = net.Sum([linear(h, b + "down"), x], b + "down")
    if cache:  # a writer needs only the scores for what follows the last token
        x = net.Gather([x, "last"], "last_row")
    net.FC([norm(x, "norm"), "token_table", "scores_b"], "scores")


def mask(sizes: Sizes, batch: int, length: int, earlier: int = 0) -> Array:
    """Return 0 where a token may look, and a huge negative number at each token after it."""
    one = np.triu(np.full((length, earlier + length), -1e9, np.float32), earlier + 1)
    return np.broadcast_to(one, (batch, sizes.heads, *one.shape)).copy()


def parameter_shapes(sizes: Sizes) -> dict[str, tuple[int, ...]]:
    """Return the name and the shape of each parameter that `transformer` reads."""
    w = sizes.width
    block: dict[str, tuple[int, ...]] = dict.fromkeys(("query", "key", "value", "out"), (w, w))
    block.update(norm1=(w,), norm2=(w,), up=(4 * w, w), down=(w, 4 * w))
    layers = {f"block{n}/{name}": block[name] for n in range(sizes.blocks) for name in block}
    layers["norm"] = (w,)
    return {
        "token_table": (sizes.vocabulary, w),
        "position_table": (sizes.context, w),
        **{f"{name}_w": shape for name, shape in layers.items()},
        **{f"{name}_b": shape[:1] for name, shape in layers.items()},
        "scores_b": (sizes.vocabulary,),
    }


# -- Training --


def initialize(fw: Framework, sizes: Sizes, seed: int = 0) -> None:
    """Feed the parameters: random matrices, biases of 0, and factors of 1 for LayerNorm."""
    random = np.random.default_rng(seed)
    for name, shape in parameter_shapes(sizes).items():
        if len(shape) == 2:
            value = random.normal(0, 0.15 if name.endswith("_table") else 0.05, shape)
        else:
            value = np.full(shape, 1.0 if name.endswith("_w") else 0.0)
        fw.FeedBlob(name, value.astype(np.float32))


def loss_net(fw: Framework, sizes: Sizes, batch: int) -> Net:
    """Return a net that computes "loss" for the windows that `feed_windows` feeds."""
    net = fw.Net(f"transformer{next(_net_numbers)}")
    transformer(net, sizes, batch)
    net.SoftmaxWithLoss(["scores", "labels"], ["probabilities", "loss"])
    feed_windows(fw, sizes, np.zeros((batch, sizes.context + 1), np.int32))
    return net


def feed_windows(fw: Framework, sizes: Sizes, windows: Array) -> None:
    """Feed rows of context + 1 tokens. The label of each token is the one that follows it."""
    fw.FeedBlob("tokens", windows[:, :-1].astype(np.int32).ravel())
    fw.FeedBlob("positions", np.tile(np.arange(sizes.context, dtype=np.int32), len(windows)))
    fw.FeedBlob("mask", mask(sizes, len(windows), sizes.context))
    fw.FeedBlob("labels", windows[:, 1:].astype(np.int32).ravel())


def windows_of(tokens: Array, sizes: Sizes) -> Array:
    """Return a view with a row for each run of context + 1 tokens."""
    if len(tokens) <= sizes.context:
        raise ValueError(f"The text has {len(tokens)} tokens, and needs {sizes.context + 1}.")
    return np.lib.stride_tricks.sliding_window_view(tokens, sizes.context + 1)


def train(
    fw: Framework, sizes: Sizes, tokens: Array, steps: int, batch: int = 16, rate: float = 0.008
) -> Iterator[float]:
    """Train new parameters with Adam on random windows of a text, and yield each step's loss."""
    windows, random = windows_of(tokens, sizes), np.random.default_rng(0)
    initialize(fw, sizes)
    net = loss_net(fw, sizes, batch)
    gradient_of = net.AddGradientOperators(["loss"])
    for name, shape in parameter_shapes(sizes).items():
        state = [name, f"{name}_m", f"{name}_v"]
        for mean in state[1:]:
            fw.FeedBlob(mean, np.zeros(shape, np.float32))
        net.Adam([*state, gradient_of[name], "rate", "steps"], state, beta2=0.99, epsilon=1e-8)

    for step in range(steps):
        # The rate rises over the first steps, and falls to zero over the last third.
        share = min((step + 1) / (0.05 * steps), 1, 3 * (1 - step / steps))
        fw.FeedBlob("rate", np.array([-rate * share], np.float32))
        fw.FeedBlob("steps", np.array([step], np.int64))
        feed_windows(fw, sizes, windows[random.integers(len(windows), size=batch)])
        if step == 0:
            fw.CreateNet(net)
        fw.RunNet(net.Proto().name)
        yield fw.FetchBlob("loss").item()


def evaluate(fw: Framework, sizes: Sizes, tokens: Array) -> float:
    """Return the mean loss on a text, which is cut into windows. Nothing is learned from it."""
    net, losses = loss_net(fw, sizes, batch=1), []
    fw.CreateNet(net)
    for window in windows_of(tokens, sizes)[:: sizes.context]:
        feed_windows(fw, sizes, window[None])
        fw.RunNet(net.Proto().name)
        losses.append(fw.FetchBlob("loss").item())
    return float(np.mean(losses))


# -- Writing --


class Reader:
    """Reads a text piece by piece. It keeps the keys and values, so nothing is computed twice.

    They are kept in the workspace, which therefore has room for one Reader at a time.
    """

    PIECE = 256  # tokens for each run of the net, which limits the memory that attention takes

    def __init__(self, fw: Framework, sizes: Sizes) -> None:
        self.fw, self.sizes = fw, sizes
        self.forget()
        self._feed([0])  # CreateNet wants every input to exist
        # Concat cannot write over its input, so two nets take turns with two sets of blobs.
        self.nets = []
        for cache in [("even", "odd"), ("odd", "even")]:
            net = fw.Net(f"reader{next(_net_numbers)}")
            transformer(net, sizes, cache=cache)
            fw.CreateNet(net)
            self.nets.append(net.Proto().name)

    def forget(self) -> None:
        """Empty the cache, to start on another text."""
        self.length = 0
        empty = np.zeros((1, self.sizes.heads, 0, self.sizes.width // self.sizes.heads), np.float32)
        for number, name in itertools.product(range(self.sizes.blocks), "kv"):
            self.fw.FeedBlob(f"block{number}/{name}_even", empty)
            self.fw.FeedBlob(f"block{number}/{name}_odd", empty)

    def read(self, tokens: list[int] | Array) -> Array:
        """Read some more tokens, and return the score of each token that might come next."""
        room = self.sizes.context - self.length
        if not 0 < len(tokens) <= room:
            raise ValueError(f"Got {len(tokens)} tokens. The model can read from 1 to {room} more.")
        for start in range(0, len(tokens), self.PIECE):
            piece = tokens[start : start + self.PIECE]
            self._feed(piece)
            self.fw.RunNet(self.nets[0])
            self.nets.reverse()
            self.length += len(piece)
        scores: Array = self.fw.FetchBlob("scores")
        return scores.ravel()

    def _feed(self, tokens: list[int] | Array) -> None:
        self.fw.FeedBlob("tokens", np.array(tokens, np.int32))
        self.fw.FeedBlob("positions", self.length + np.arange(len(tokens), dtype=np.int32))
        self.fw.FeedBlob("mask", mask(self.sizes, 1, len(tokens), self.length))
        self.fw.FeedBlob("last", np.array([len(tokens) - 1], np.int32))


def choose(scores: Array, temperature: float, random: np.random.Generator) -> int:
    """Draw a token by softmax(scores / temperature). A temperature of 0 takes the best."""
    if temperature == 0:
        return int(scores.argmax())
    weights = np.exp((scores.astype(np.float64) - scores.max()) / temperature)
    return int(random.choice(len(scores), p=weights / weights.sum()))


def write(
    fw: Framework, sizes: Sizes, prompt: list[int] | Array, temperature: float = 0.7, seed: int = 0
) -> Iterator[int]:
    """Yield the tokens that the model writes after a prompt, for as long as they are asked for."""
    reader, random = Reader(fw, sizes), np.random.default_rng(seed)
    text = list(prompt)
    scores = reader.read(text[-sizes.context :])
    while True:
        text.append(choose(scores, temperature, random))
        yield text[-1]
        if reader.length < sizes.context:
            scores = reader.read(text[-1:])
        else:  # the positions have run out, so start again from the latest half
            reader.forget()
            scores = reader.read(text[-sizes.context // 2 :])
