"""The script that times recorded calls on 4 x 4 arrays, on the engine and in eager PyTorch.

Its argument is the interface, `nd` or `np`. It prints `{call: [our seconds, PyTorch's seconds]}` as
JSON. The two sides take turns.
"""

import json
import sys
import timeit

import torch

import d2l_ext as d2l

# Each call in MXNet's spelling, and where that differs, in PyTorch's.
METHOD_CALLS = {
    "a + b": None,
    "a - b": None,
    "a * b": None,
    "a / b": None,
    "1 - a": None,
    "a * 2": None,
    "a ** 2": None,
    "-a": None,
    "a.sum()": None,
    "a[1]": None,
    "a[1:3]": None,
    "a[:, 1]": None,
    "a.reshape((2, 8))": None,
    "a.T": None,
    "a.copy()": "a.clone()",
    "a.astype('float64')": "a.to(torch.float64)",
    "a.mean(axis=1)": "a.mean(dim=1)",
    "a.sum(axis=1, keepdims=True)": "a.sum(dim=1, keepdim=True)",
    "dense(a)": None,
}
ND_CALLS = {
    "a.exp()": None,
    "nd.dot(a, b)": "torch.mm(a, b)",
    "nd.sigmoid(a)": "torch.sigmoid(a)",
    "nd.tanh(a)": "torch.tanh(a)",
    "nd.relu(a)": "torch.relu(a)",
    "nd.softmax(a)": "torch.softmax(a, -1)",
    "nd.concat(a, b, dim=0)": "torch.cat((a, b), dim=0)",
    "nd.expand_dims(a, axis=0)": "torch.unsqueeze(a, 0)",
}
NP_CALLS = {
    "np.exp(a)": "torch.exp(a)",
    "np.dot(a, b)": "torch.mm(a, b)",
    "npx.sigmoid(a)": "torch.sigmoid(a)",
    "np.tanh(a)": "torch.tanh(a)",
    "npx.relu(a)": "torch.relu(a)",
    "npx.softmax(a)": "torch.softmax(a, -1)",
    "np.concatenate((a, b), axis=0)": "torch.cat((a, b), dim=0)",
    "np.expand_dims(a, axis=0)": "torch.unsqueeze(a, 0)",
}
CALL_COUNT, ROUND_COUNT = 200, 25


def main(interface: str) -> None:
    mx, is_numpy = d2l.mx, interface == "np"
    mx.npx.set_np(is_numpy, is_numpy)
    a, b = ((mx.np if is_numpy else mx.nd).random.uniform(1, 2, (4, 4)) for _ in range(2))
    a.attach_grad()
    b.attach_grad()
    (dense := d2l.nn.Dense(4, "relu", in_units=4)).initialize()
    engine_names = {"nd": mx.nd, "np": mx.np, "npx": mx.npx, "a": a, "b": b, "dense": dense}
    layer = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.ReLU())
    torch_names: dict[str, object] = {"torch": torch, "dense": layer}
    torch_names |= {name: torch.rand(4, 4).add(1).requires_grad_() for name in "ab"}
    seconds = {}
    with d2l.autograd.record():
        for call, torch_call in (METHOD_CALLS | (NP_CALLS if is_numpy else ND_CALLS)).items():
            timers = (
                timeit.Timer(call, globals=engine_names),
                timeit.Timer(torch_call or call, globals=torch_names),
            )
            rounds = [[timer.timeit(CALL_COUNT) for timer in timers] for _ in range(ROUND_COUNT)]
            seconds[call] = [min(side) / CALL_COUNT for side in zip(*rounds, strict=True)]
    print(json.dumps(seconds))


if __name__ == "__main__":
    main(sys.argv[1])
