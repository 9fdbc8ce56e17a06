"""The rnn beside the same network in PyTorch, and the gradient rule beside a linear layer."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.measure import print_table, timed
from tests.datasets import numeric_data, read_numbers, read_texts, text_data
from tests.networks import fitted
from weightd.core.arrays import Array
from weightd.core.kinds.rnn.layers import SMOOTHING, Layers
from weightd.core.kinds.rnn.sequences import UNKNOWN, Sequences, as_read
from weightd.core.kinds.rnn.settings import ResolvedParams
from weightd.core.labels import label_codes
from weightd.core.threads import CORES
from weightd.schema import Json

Rows = tuple[list[str], list[str]]
_SEEDS = 5


def order_task(count: int, seed: int) -> Rows:
    """Which of two words comes first. They are 10 to 30 words apart, among 40 random ones."""
    random = np.random.default_rng(seed)
    texts, labels = [], []
    for _ in range(count):
        words = [f"w{number}" for number in random.integers(50, size=40)]
        gap = random.integers(10, 31)
        # Far enough from both ends that no n-gram can tell where either word stands.
        place = random.integers(4, 36 - gap)
        words[place], words[place + gap] = random.permutation(["lock", "leave"])
        texts.append(" ".join(words))
        labels.append(f"{words[place]} first")
    return texts, labels


class TorchTwin:
    """The same layers, start, dropout, clipping and optimiser. It is handed its tokens."""

    def __init__(self, start: Layers, params: ResolvedParams) -> None:
        import torch
        from torch import nn

        self.params, hidden = params, start.hidden
        # The last row stands for unknown words and for padding.
        table = torch.tensor(np.vstack([start.embeddings, np.zeros((1, hidden), np.float32)]))
        self.blank = len(start.embeddings)
        self.embed = nn.Embedding.from_pretrained(table, False, self.blank, sparse=True)
        self.cell = (nn.GRU if params.cell == "gated" else nn.RNN)(hidden, hidden)
        self.output = nn.Linear(*start.output.shape)
        self.cell.bias_hh_l0.requires_grad_(False).zero_()
        self.dense = [self.cell.weight_ih_l0, self.cell.bias_ih_l0, self.cell.weight_hh_l0]
        self.dense += [self.output.weight, self.output.bias]
        for tensor, matrix in zip(self.dense, start.matrices[1:], strict=True):
            tensor.data.copy_(torch.tensor(matrix.T).reshape(tensor.shape))

    def scores(self, texts: Sequences, training: bool) -> Any:
        import torch
        from torch.nn.functional import dropout

        lengths = np.diff(texts.starts)
        inside = np.arange(lengths.max()) < lengths[:, None]
        padded = np.full(inside.shape, self.blank)
        padded[inside] = np.where(texts.words == UNKNOWN, self.blank, texts.words)
        words = torch.tensor(padded.T)
        if training:
            words[torch.rand(words.shape) < self.params.word_dropout] = self.blank
        # On a CPU, padding trains faster than packed sequences do.
        states, _ = self.cell(dropout(self.embed(words), self.params.dropout, training))
        peaks = states.masked_fill(torch.tensor(~inside.T)[..., None], -1).max(dim=0).values
        return self.output(peaks)

    def fit(self, texts: Sequences, classes: Array) -> TorchTwin:
        import torch

        params, size = self.params, self.params.batch_size
        torch.manual_seed(params.seed)
        random, truth = np.random.default_rng(params.seed), torch.tensor(classes).long()
        sparse = torch.optim.SparseAdam([self.embed.weight])
        optimisers = [sparse, torch.optim.Adam(self.dense, fused=True)]
        loss = torch.nn.CrossEntropyLoss(label_smoothing=SMOOTHING)
        step, steps = 0, params.epochs * math.ceil(len(texts) / size)
        for _ in range(params.epochs):
            order = random.permutation(len(texts)) if params.shuffle else np.arange(len(texts))
            for start in range(0, len(texts), size):
                rows = order[start : start + size]
                scores = self.scores(texts.take(rows), training=True)
                loss(scores, truth[rows]).backward()
                self.embed.weight.grad = self.embed.weight.grad.coalesce()
                parts = [self.embed.weight.grad.values(), *(tensor.grad for tensor in self.dense)]
                if (length := float(torch.nn.utils.get_total_norm(parts))) > params.clip:
                    for part in parts:
                        part *= params.clip / length
                for optimiser in optimisers:
                    optimiser.param_groups[0]["lr"] = params.learning_rate * (1 - step / steps)
                    optimiser.step()
                    optimiser.zero_grad()
                step += 1
        return self

    def answers(self, texts: Sequences) -> Array:
        return np.concatenate(
            [self.scores(block, False).argmax(dim=1).numpy() for block in texts.blocks()]
        )


def twin_of(network: Any, rows: Rows) -> TorchTwin:
    """Trained on the rows and with the settings that `network` was."""
    params = network.params
    shape = network.features.width, params.hidden, params.cell, len(network.labels)
    twin = TorchTwin(Layers.drawn(*shape, params.seed), params)
    return twin.fit(tokens_for(network, rows[0]), label_codes(rows[1], network.labels))


def tokens_for(network: Any, texts: Sequence[str]) -> Sequences:
    data, _ = as_read(text_data(texts), network.params.max_tokens)
    return Sequences.of(data.texts[0], network.features.vocabulary)


def sgd_gap(numbers: Array, labels: list[str], loss: str, batch_size: int) -> float:
    """The largest difference in a weight or bias after 20 epochs from zero, rows in order."""
    import torch
    from torch.nn import functional

    params = {"rule": "gradient", "loss": loss, "batch_size": batch_size, "learning_rate": 0.01}
    data = numeric_data(numbers, labels)
    network = fitted("perceptron", data, {"scale": "none"}, epochs=20, shuffle=False, **params)
    table, units = network.weight_table(), network.unit_count
    layer = torch.nn.Linear(numbers.shape[1], units)
    for tensor in layer.parameters():
        torch.nn.init.zeros_(tensor)
    optimiser = torch.optim.SGD(layer.parameters(), lr=params["learning_rate"])
    wanted = functional.one_hot(torch.tensor(label_codes(labels, network.labels)).long()).float()
    # Two labels have one unit, which stands for the second.
    inputs, wanted = torch.tensor(numbers).float(), wanted[:, -units:]
    measure = functional.cross_entropy if units > 1 else functional.binary_cross_entropy_with_logits
    if loss == "squared":
        measure, wanted = functional.mse_loss, 2 * wanted - 1
    for _ in range(20):
        for rows in torch.arange(len(inputs)).split(batch_size or len(inputs)):
            optimiser.zero_grad()
            measure(layer(inputs[rows]), wanted[rows]).backward()
            optimiser.step()
    pairs = (table.weights, layer.weight), (table.bias, layer.bias)
    return max(float(np.abs(ours - theirs.detach().numpy()).max()) for ours, theirs in pairs)


def compare(name: str, train: Rows, test: Rows, cell: str, seed: int = 0) -> Json:
    """weightd's time includes tokenizing, its probe and calibration; PyTorch trains one network."""
    import torch

    data, unseen = text_data(*train), text_data(*test)
    ours, network = timed(lambda: fitted("rnn", data, cell=cell, seed=seed), repeats=1)
    theirs, twin = timed(lambda: twin_of(network, train), repeats=1)
    with torch.no_grad():
        answers = twin.answers(tokens_for(network, test[0]))
    return {
        "Set": name,
        "Cell": cell,
        "weightd %": 100 * network.evaluate(unseen)["accuracy"],
        "PyTorch %": 100 * float(np.mean(answers == label_codes(test[1], network.labels))),
        "Perceptron %": 100 * fitted("perceptron", data).evaluate(unseen)["accuracy"],
        "weightd s": ours,
        "PyTorch s": theirs,
        "Times as fast": theirs / ours,
    }


def over_seeds(train: Rows, test: Rows) -> Json:
    """A small network's accuracy depends on its start."""
    networks = (fitted("rnn", text_data(*train), seed=seed) for seed in range(_SEEDS))
    found = [100 * network.evaluate(text_data(*test))["accuracy"] for network in networks]
    return {"Least %": min(found), "Mean %": float(np.mean(found)), "Most %": max(found)}


def run(folder: Path) -> None:
    import torch

    torch.set_num_threads(CORES)
    sets = {"order": (order_task(2000, 0), order_task(2000, 1))}
    for name in ("trec", "ag_news"):
        sets[name] = read_texts(folder, f"{name}.train"), read_texts(folder, f"{name}.test")
    # PyTorch's first steps load much of it.
    compare("", order_task(8, 0), order_task(8, 1), "gated")
    races = [("order", "gated"), ("trec", "gated"), ("trec", "plain"), ("ag_news", "gated")]
    rows = [compare(name, *sets[name], cell) for name, cell in races]
    print_table("Recurrent network with its defaults", rows)
    print_table(f"Recurrent network on trec, {_SEEDS} seeds", [over_seeds(*sets["trec"])])

    numbers, labels = read_numbers(folder, "wine")
    numbers = (numbers - numbers.mean(axis=0)) / numbers.std(axis=0)
    gaps = [
        {"Loss": loss, "Batch": size or "all", "Gap": sgd_gap(numbers, labels, loss, size)}
        for loss in ("logistic", "squared")
        for size in (1, 16, 0)
    ]
    print_table("Largest gap between the gradient rule's weights and PyTorch's, on wine", gaps)
