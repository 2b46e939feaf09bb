"""Finds the costs that no document gives. Each is drawn towards a first guess, and no single row can pull it far."""

import numpy as np

from engine.timing.costs import COSTS

SHARED = {
    "kernel_instruction": 0.6,
    "division": 8.0,
    "cb_wait": 20.0,
    "cold_instructions": 200.0,
    "vector_operation": 1.0,
    "vector_constant": 0.7,
    "vector_condition": 0.7,
    "vector_scalar": 0.05,
}
BY_CHIP = {
    "cold_instruction": 2.0,
    "data_movement_start": 150.0,
    "compute_start": 150.0,
    "vector_wait": 1.0,
    "bank_turn": 30.0,
}
BLACKHOLE_ONLY = {"l1_store": 5.0, "short_write": 30.0}
NAMES = [*((name, None) for name in SHARED), *((name, chip) for name in BY_CHIP for chip in COSTS)]
NAMES += [(name, "blackhole") for name in BLACKHOLE_ONLY]
GUESSES = np.log([(SHARED | BY_CHIP | BLACKHOLE_ONLY)[name] for name, _ in NAMES])
_ROUNDS, _STEP, _DOUBT, _NOISE = 4, 0.15, 0.06, 0.06
_MODEL_WEIGHT = 6  # The ops of models are few, and would otherwise not count.


def costs_of(logs):
    values = list(zip(NAMES, np.exp(logs).tolist(), strict=True))
    return {
        chip: costs._replace(**{name: value for (name, own), value in values if own in (None, chip)})
        for chip, costs in COSTS.items()
    }


def fitted(rows, estimate):
    """Gauss-Newton on the logarithms of times and costs, with Cauchy's loss. It starts from today's costs."""
    measured = np.log([row["ns"] for row in rows])
    counts = np.array([1 if row["id"].startswith("elementwise") else _MODEL_WEIGHT for row in rows])
    logs = np.log([getattr(COSTS[chip or "wormhole"], name) for name, chip in NAMES])

    def errors_at(tried):
        return np.log(estimate(costs_of(tried))) - measured

    for _ in range(_ROUNDS):
        errors = errors_at(logs)
        print(f"median {np.median(np.abs(errors)):.1%}", flush=True)
        slopes = np.stack([(errors_at(logs + step) - errors) / _STEP for step in _STEP * np.eye(len(logs))], axis=1)
        weighted = slopes.T * counts / (1 + (errors / _NOISE) ** 2)
        pull = weighted @ errors + _DOUBT**2 * (logs - GUESSES)
        logs -= np.linalg.solve(weighted @ slopes + 2 * _DOUBT**2 * np.eye(len(logs)), pull).clip(-0.5, 0.5)
    for (name, chip), value in zip(NAMES, np.exp(logs), strict=True):
        print(f"{name}{f' on {chip}' if chip else ''} = {value:.3g}")
    return costs_of(logs)
