"""What a competent user would write in PyTorch. Each function returns what it trained."""

import itertools
from contextlib import nullcontext

import jax
import torch
from scipy import sparse
from torch import nn
from torch.nn import functional

ON_GPU = jax.default_backend() == "gpu"
DEVICE = torch.device("cuda" if ON_GPU else "cpu")
"""The peers run where deepbelief does."""

_STREAM = torch.cuda.Stream() if ON_GPU else None  # Graphs cannot be captured on the default one.


def tensor(array):
    return torch.from_numpy(array).to(DEVICE)


def arrays(*tensors):
    return tuple(each.detach().cpu().numpy() for each in tensors)


def batches(n_rows, batch_size, n_epochs):
    for _ in range(n_epochs):
        yield from torch.randperm(n_rows, device=DEVICE).split(batch_size)


def repeat(step, n_rows, batch_size, n_epochs):
    """Call ``step`` on each batch's row numbers. On a GPU, most calls replay a CUDA graph."""
    graph, kept = None, None
    if ON_GPU:
        torch.cuda.synchronize()
    with torch.cuda.stream(_STREAM) if ON_GPU else nullcontext():
        for count, index in enumerate(batches(n_rows, batch_size, n_epochs)):
            if not ON_GPU or count < 3 or len(index) < batch_size:
                step(index)
                continue
            if graph is None:
                graph, kept = torch.cuda.CUDAGraph(), index.clone()
                graph.capture_begin()
                step(kept)
                graph.capture_end()
            kept.copy_(index)
            graph.replay()
    if ON_GPU:
        torch.cuda.synchronize()


def _dense_rows(X):
    if sparse.issparse(X) and not ON_GPU:
        return lambda index: torch.from_numpy(X[index.numpy()].toarray())
    if sparse.issparse(X):
        parts = map(tensor, (X.indptr, X.indices, X.data))
        return torch.sparse_csr_tensor(*parts, X.shape).to_dense().__getitem__
    return tensor(X).__getitem__


def _draw(field):
    return (torch.rand_like(field) < field.sigmoid_()).float()


@torch.inference_mode()
def rbm(X, width, batch_size, n_epochs, rate, persistent=True, gibbs_steps=1):
    """PCD or CD, with the update as one in-place product of both phases."""
    take, means = _dense_rows(X), tensor(X.mean(0))
    weights = 0.01 * torch.randn(X.shape[1], width, device=DEVICE)
    visible_bias, hidden_bias = torch.logit(means, 1e-4), torch.zeros(width, device=DEVICE)
    chains = torch.zeros(batch_size, width, device=DEVICE)

    def step(index):
        x = take(index)
        positive = torch.addmm(hidden_bias, x, weights).sigmoid_()
        h = chains if persistent else (torch.rand_like(positive) < positive).float()
        for _ in range(gibbs_steps):
            v = _draw(torch.addmm(visible_bias, h, weights.T))
            negative = torch.addmm(hidden_bias, v, weights)
            h = _draw(negative)
        if persistent:
            chains.copy_(h)
        pull, size = torch.cat([positive, -negative]), rate / batch_size
        weights.addmm_(torch.cat([x, v]).T, pull, alpha=size)
        hidden_bias.add_(pull.sum(0), alpha=size)
        visible_bias.add_(x.sum(0) - v.sum(0), alpha=size)

    repeat(step, X.shape[0], batch_size, n_epochs)
    return arrays(weights.T, hidden_bias, visible_bias)


def _descend(loss, parameters, optimizer, rate, *sizes):
    options = {"capturable": ON_GPU} if optimizer == "adam" else {}
    kind = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}[optimizer]
    stepper = kind(parameters, lr=rate, fused=True, **options)

    def step(index):
        stepper.zero_grad()
        loss(index).backward()
        stepper.step()

    repeat(step, *sizes)


def network(X, y, widths, batch_size, n_epochs, optimizer, rate):
    """Rectifiers and a fused optimiser; returns a function that predicts."""
    X, y, sizes = tensor(X), tensor(y).long(), [X.shape[1], *widths, int(y.max()) + 1]
    *hidden, last = (nn.Linear(a, b, device=DEVICE) for a, b in itertools.pairwise(sizes))
    model = nn.Sequential(*(m for layer in hidden for m in (layer, nn.ReLU(True))), last)

    def loss(index):
        return functional.cross_entropy(model(X[index]), y[index])

    _descend(loss, model.parameters(), optimizer, rate, len(X), batch_size, n_epochs)
    return lambda rows: arrays(model(tensor(rows)).argmax(1))[0]


def nade(X, width, batch_size, n_epochs, rate):
    """A loop over the columns on a CPU, and ``cumsum`` on a GPU; returns a function that scores."""
    X, size = tensor(X), X.shape[1]
    inputs, outputs = torch.randn(2, size, width, device=DEVICE)
    biases = torch.zeros(width, device=DEVICE), torch.logit(X.mean(0), 0.5 / len(X))
    parameters = [
        p.requires_grad_() for p in (inputs / size**0.5, 0.1 * outputs / width**0.5, *biases)
    ]
    inputs, outputs, hidden_bias, output_bias = parameters

    def logits(x):
        if ON_GPU:
            parts = x[:, :, None] * inputs
            return ((parts.cumsum(1) - parts + hidden_bias).sigmoid() * outputs).sum(2)
        total, found = hidden_bias.expand(len(x), -1), []
        for value, into, out in zip(
            x.T.contiguous(), inputs.unbind(), outputs.unbind(), strict=True
        ):
            found.append(total.sigmoid() @ out)
            total = torch.addr(total, value, into)
        return torch.stack(found, 1)

    def losses(x):
        fields = logits(x) + output_bias
        return functional.binary_cross_entropy_with_logits(fields, x, reduction="none").sum(1)

    _descend(lambda i: losses(X[i]).mean(), parameters, "adam", rate, len(X), batch_size, n_epochs)

    @torch.inference_mode()
    def score(rows):
        return -arrays(torch.cat([losses(x) for x in tensor(rows).split(256)]))[0]

    return score
