"""RBMs from the two PyTorch libraries. Training gives weights, hidden and visible biases."""

import numpy as np
import torch
from learnergy.models.bernoulli import RBM as LearnergyRBM
from rbms.bernoulli_bernoulli.classes import BBRBM
from rbms.partition_function.ais import compute_partition_function_ais

from benchmarks.torch_loops import DEVICE, ON_GPU, arrays, batches, tensor


def learnergy_training(X, width, batch_size, n_epochs, rate, gibbs_steps):
    """Contrastive divergence, as it has no persistent chains; a step is the same products."""
    model = LearnergyRBM(X.shape[1], width, gibbs_steps, rate, use_gpu=ON_GPU)
    rows = torch.utils.data.TensorDataset(torch.from_numpy(X), torch.zeros(len(X)))
    model.fit(rows, batch_size, n_epochs)
    return arrays(model.W.T, model.b, model.a)


@torch.no_grad()
def rbms_training(X, width, batch_size, n_epochs, rate, persistent, gibbs_steps):
    """Its sampler and gradient, without the file that its own loop writes at every step."""
    X = tensor(X)
    weights = 0.01 * torch.randn(X.shape[1], width, device=DEVICE)
    model = BBRBM(weights, torch.logit(X.mean(0), 1e-4), torch.zeros(width, device=DEVICE))
    model.init_grad()
    stepper = torch.optim.SGD(model.parameters(), lr=rate, maximize=True, fused=True)
    chains = model.init_chains(batch_size)
    for index in batches(len(X), batch_size, n_epochs):
        data = model.init_chains(len(index), start_v=X[index])
        chains = model.sample_state(chains if persistent else data, gibbs_steps)
        model.compute_gradient(data, chains, centered=False)
        stepper.step()
    return arrays(model.weight_matrix.T, model.hbias, model.vbias)


def as_rbms(model):
    """One of our RBMs as one of theirs."""
    parts = model.components_.T, model.intercept_visible_, model.intercept_hidden_
    return BBRBM(*(tensor(np.array(part, order="C")) for part in parts))


def rbms_gibbs(model, X, n_steps):
    chains = model.init_chains(len(X), start_v=tensor(X))
    return arrays(model.sample_state(chains, n_steps)["visible"])[0]


def rbms_annealing(model, n_chains, n_temperatures):
    return compute_partition_function_ais(n_chains, n_temperatures + 1, model)
