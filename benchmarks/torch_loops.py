"""What a competent user would write in PyTorch. Each function returns what it trained."""

import torch
from scipy import sparse
from torch import nn
from torch.nn import functional


def batches(n_rows, batch_size, n_epochs):
    for _ in range(n_epochs):
        yield from torch.randperm(n_rows).split(batch_size)


def _dense_rows(X):
    if sparse.issparse(X):
        return lambda index: torch.from_numpy(X[index.numpy()].toarray())
    return torch.from_numpy(X).__getitem__


def _draw(field):
    return (torch.rand_like(field) < field.sigmoid_()).float()


@torch.inference_mode()
def rbm(X, width, batch_size, n_epochs, rate, persistent=True, gibbs_steps=1):
    """PCD or CD, with the update as one in-place product of both phases."""
    take = _dense_rows(X)
    weights = 0.01 * torch.randn(X.shape[1], width)
    visible_bias, hidden_bias = torch.logit(torch.from_numpy(X.mean(0)), 1e-4), torch.zeros(width)
    h = torch.zeros(batch_size, width)
    for index in batches(X.shape[0], batch_size, n_epochs):
        x = take(index)
        positive = torch.addmm(hidden_bias, x, weights).sigmoid_()
        if not persistent:
            h = (torch.rand_like(positive) < positive).float()
        for _ in range(gibbs_steps):
            v = _draw(torch.addmm(visible_bias, h, weights.T))
            negative = torch.addmm(hidden_bias, v, weights)
            h = _draw(negative)
        pull, step = torch.cat([positive, -negative]), rate / batch_size
        weights.addmm_(torch.cat([x, v]).T, pull, alpha=step)
        hidden_bias.add_(pull.sum(0), alpha=step)
        visible_bias.add_(x.sum(0) - v.sum(0), alpha=step)
    return weights.T.numpy(), hidden_bias.numpy(), visible_bias.numpy()


def network(X, y, widths, batch_size, n_epochs, optimizer, rate):
    """Rectifiers and a fused optimiser; returns a function that predicts."""
    X, y, sizes = torch.from_numpy(X), torch.from_numpy(y).long(), [X.shape[1], *widths]
    hidden = [
        m for a, b in zip(sizes, widths, strict=False) for m in (nn.Linear(a, b), nn.ReLU(True))
    ]
    model = nn.Sequential(*hidden, nn.Linear(widths[-1], int(y.max()) + 1))
    kind = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}[optimizer]
    stepper = kind(model.parameters(), lr=rate, fused=True)
    for index in batches(len(X), batch_size, n_epochs):
        stepper.zero_grad()
        functional.cross_entropy(model(X[index]), y[index]).backward()
        stepper.step()
    return lambda rows: model(torch.from_numpy(rows)).argmax(1).numpy()


def nade(X, width, batch_size, n_epochs, rate):
    """A loop over the columns, which beats ``cumsum`` on a CPU; returns a function that scores."""
    X, size = torch.from_numpy(X), X.shape[1]
    inputs, outputs = (
        torch.randn(size, width) / size**0.5,
        0.1 * torch.randn(size, width) / width**0.5,
    )
    parameters = [inputs, outputs, torch.zeros(width), torch.logit(X.mean(0), 0.5 / len(X))]
    hidden_bias, output_bias = (p.requires_grad_() for p in parameters[2:])
    stepper = torch.optim.Adam([p.requires_grad_() for p in parameters], lr=rate, fused=True)

    def losses(x):
        total, logits = hidden_bias.expand(len(x), -1), []
        for value, into, out in zip(
            x.T.contiguous(), inputs.unbind(), outputs.unbind(), strict=True
        ):
            logits.append(total.sigmoid() @ out)
            total = torch.addr(total, value, into)
        logits = torch.stack(logits, 1) + output_bias
        return functional.binary_cross_entropy_with_logits(logits, x, reduction="none").sum(1)

    for index in batches(len(X), batch_size, n_epochs):
        stepper.zero_grad()
        losses(X[index]).mean().backward()
        stepper.step()

    @torch.inference_mode()
    def score(rows):
        return -torch.cat([losses(x) for x in torch.from_numpy(rows).split(256)]).numpy()

    return score
