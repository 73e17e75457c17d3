"""RBMs from the two PyTorch libraries. Training gives weights, hidden and visible biases."""

import numpy as np
import torch
from learnergy.models.bernoulli import RBM as LearnergyRBM
from rbms.bernoulli_bernoulli.classes import BBRBM
from rbms.partition_function.ais import compute_partition_function_ais

from benchmarks.torch_loops import batches


def learnergy_training(X, width, batch_size, n_epochs, rate, gibbs_steps):
    """Contrastive divergence, as it has no persistent chains; a step is the same products."""
    model = LearnergyRBM(X.shape[1], width, gibbs_steps, rate)
    rows = torch.utils.data.TensorDataset(torch.from_numpy(X), torch.zeros(len(X)))
    model.fit(rows, batch_size, n_epochs)
    return tuple(part.detach().numpy() for part in (model.W.T, model.b, model.a))


@torch.no_grad()
def rbms_training(X, width, batch_size, n_epochs, rate, persistent, gibbs_steps):
    """Its sampler and gradient, without the file that its own loop writes at every step."""
    X = torch.from_numpy(X)
    model = BBRBM(
        0.01 * torch.randn(X.shape[1], width), torch.logit(X.mean(0), 1e-4), torch.zeros(width)
    )
    model.init_grad()
    stepper = torch.optim.SGD(model.parameters(), lr=rate, maximize=True, fused=True)
    chains = model.init_chains(batch_size)
    for index in batches(len(X), batch_size, n_epochs):
        data = model.init_chains(len(index), start_v=X[index])
        chains = model.sample_state(chains if persistent else data, gibbs_steps)
        model.compute_gradient(data, chains, centered=False)
        stepper.step()
    return model.weight_matrix.T.numpy(), model.hbias.numpy(), model.vbias.numpy()


def as_rbms(model):
    """One of our RBMs as one of theirs."""
    arrays = model.components_.T, model.intercept_visible_, model.intercept_hidden_
    return BBRBM(*(torch.tensor(np.ascontiguousarray(array)) for array in arrays))


def rbms_gibbs(model, X, n_steps):
    chains = model.init_chains(len(X), start_v=torch.from_numpy(X))
    return model.sample_state(chains, n_steps)["visible"].numpy()


def rbms_annealing(model, n_chains, n_temperatures):
    return compute_partition_function_ais(n_chains, n_temperatures + 1, model)
