"""`run_random_programs.py RESULTS DEVICE`: run seeded random programs of a few statements."""

import pickle
import random
import re
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np

PROGRAM_COUNT = 600
NAMES = "abcd"
# Any two results broadcast against each other, as all come from arrays of shape (2, 3).
VIEWS = ["{x}[0:1]", "{x}.reshape({x}.shape)", "{x}.detach()", "{x}[:]", "{x}[-1:]"]
LINEAR = ["{x} + {y}", "{x} - {y}", "{x} * {y}", "2 * {x}", "1 - {x}", "-{x}", "{x}.copy()"]
LINEAR += ["{x}[:, :1]", "{x}.T.T", "{x}.sum(axis=0, keepdims=True)", "nd.BlockGrad({x})"]
LINEAR += ["{x}.astype('int32').astype({x}.dtype)", "{x}.astype('float64').astype({x}.dtype)"]
# Their gradients depend on values, at ties and bounds too. After a write to an operand, a
# gradient is undefined: MXNet reads the new values where PyTorch may have kept a mask.
NONLINEAR = ["{x}.relu()", "{x}.abs()", "{x}.clip(-1, 2)", "nd.maximum({x}, {y})", "{x}.square()"]
NONLINEAR += ["nd.minimum({x}, 1)", "{x}.max(axis=1, keepdims=True)", "{x} > {y}", "{x}.sign()"]
WRITES = ["{x} += 1", "{x} *= {y}", "{x}[:] = {y}", "{x}[0] = 3", "{x}[:, :1] = -1"]
WRITES += ["{y}.copyto({x})", "nd.negative({y}, out={x})"]
AUTOGRAD = ["{x}.backward()"] * 3 + [
    "{x}.backward(retain_graph=True)",
    "{x}.backward({x}.ones_like() * 2)",
]
AUTOGRAD += ["{x}.attach_grad()", "autograd.backward([{x}, {y}])"]


def generate_program(seed):
    """The dtype, the initial values, and each statement with the scope that it runs in."""
    rng = random.Random(seed)
    dtype = rng.choice(["float32", "float32", "float16", "int32"])
    has_writes = seed % 2 == 0
    choices = [-2, -1, 0, 1, 2, 3] + [np.nan] * (dtype == "float32" and seed % 10 == 1)
    values = {name: np.reshape(rng.choices(choices, k=6), (2, 3)) for name in NAMES}
    expressions = VIEWS + LINEAR + ([] if has_writes else NONLINEAR * 2)
    if dtype == "int32" and has_writes:  # An integer's gradient uses the values before a write.
        expressions.remove("{x} * {y}")
    if np.nan in choices:  # Its conversion to an integer is undefined.
        expressions = [expression for expression in expressions if "int32" not in expression]
    request = "add" if seed % 3 == 0 else "write"
    if request == "add":  # MXNet's gradients of these overwrite, where they should add.
        expressions = [e for e in expressions if not re.search("clip|astype|copy", e)]
    requests = request, rng.choice(["write", request, "null"])
    statements = [("plain", f"{n}.attach_grad({r!r})") for n, r in zip("ab", requests, strict=True)]
    recorded = ["a"]  # The names that are probably on the tape, so that most programs run on.
    for _ in range(rng.randint(4, 10)):
        x, y, target = rng.choice(recorded[-2:]), rng.choice([*NAMES, *recorded]), rng.choice("cd")
        kind = rng.random()
        if kind < 0.6:
            scope = rng.choice(["record"] * 4 + ["pause"])
            name = f"t{len(statements)}" if rng.random() < 0.5 else target
            statements.append((scope, f"{name} = {rng.choice(expressions).format(x=x, y=y)}"))
            recorded += [name] * (scope == "record")
        elif kind < 0.8 and has_writes:
            scope = rng.choice(["record", "pause", "pause", "plain", "plain"])
            x = rng.choice([x, target])
            statements.append((scope, rng.choice(WRITES).format(x=x, y=y)))
        else:
            x = recorded[-1]  # MXNet counts a head once, however often it is listed.
            statements.append(("plain", rng.choice(AUTOGRAD).format(x=x, y="ba"[x != "a"])))
            recorded = recorded if rng.random() < 0.3 else ["a"]
    return dtype, values, statements


def run_program(seed, d2l):
    """The state after each statement, up to the first error, which gives its type's name."""
    nd, autograd = d2l.nd, d2l.autograd
    scopes = {"plain": nullcontext, "record": autograd.record, "pause": autograd.pause}
    dtype, values, statements = generate_program(seed)
    arrays = {name: nd.array(value, dtype=dtype) for name, value in values.items()}
    states = []
    for scope, statement in statements:
        try:
            with scopes[scope]():
                exec(statement, {"nd": nd, "autograd": autograd}, arrays)
            grads = {f"{n}.grad": a.grad for n, a in arrays.items() if a.grad is not None}
            states.append({name: np.array(a.asnumpy()) for name, a in (arrays | grads).items()})
        except Exception as error:
            return [*states, type(error).__name__]
    return states


if __name__ == "__main__":
    import warnings

    import d2l_ext as d2l

    warnings.simplefilter("ignore")  # Of copying an array to itself.
    with d2l.mx.Context(sys.argv[2]):
        results = [run_program(seed, d2l) for seed in range(PROGRAM_COUNT)]
    Path(sys.argv[1]).write_bytes(pickle.dumps(results))
