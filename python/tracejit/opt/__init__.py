"""Gradient-based optimizers.

An optimizer is a mapping that owns its parameters. Fetch them anew in each iteration:

    opt = Adam(lr=0.01, params={"x": Float(1, 2, 3)})
    for _ in range(100):
        tracejit.backward(loss(opt["x"]))
        opt.step()
"""

from ._lbfgs import LBFGS
from ._muon import Muon
from ._optimizer import LearningRate, Optimizer
from ._rules import SGD, Adam, AdamW, RMSProp
from ._scaler import GradScaler

__all__ = [
    "LBFGS",
    "SGD",
    "Adam",
    "AdamW",
    "GradScaler",
    "LearningRate",
    "Muon",
    "Optimizer",
    "RMSProp",
]
