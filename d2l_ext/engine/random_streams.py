"""One random stream for each context, as MXNet documents.

PyTorch has one generator for each device. Simulated GPUs share a device, so its generator is
switched to the stream of whichever context draws next.
"""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from d2l_ext.engine.devices import HOST, DeviceContext


@dataclass
class _Streams:
    seed: int = 0
    active: dict[torch.device, DeviceContext] = field(default_factory=lambda: {HOST.device: HOST})
    suspended: dict[DeviceContext, Tensor] = field(default_factory=dict)  # Generator states.


_streams = _Streams()


def seed_all_streams(seed: int) -> None:
    """The host starts from `seed`, and each GPU from `seed` and its index."""
    global _streams
    _streams = _Streams(seed)
    torch.default_generator.manual_seed(seed)


def seed_stream(context: DeviceContext, seed: int) -> None:
    select_stream(context).manual_seed(seed)


def select_stream(context: DeviceContext) -> torch.Generator:
    """Make the generator of `context.device` continue the stream of `context`, and return it."""
    context = HOST if context.is_host else context
    generator = _get_generator(context.device)
    if (previous := _streams.active.get(context.device)) is not context:
        if previous is not None:
            _streams.suspended[previous] = generator.get_state()
        if context in _streams.suspended:
            generator.set_state(_streams.suspended.pop(context))
        else:
            generator.manual_seed(hash((_streams.seed, context.kind, context.index)))
        _streams.active[context.device] = context
    return generator


def _get_generator(device: torch.device) -> torch.Generator:
    if device.type == "cuda":
        torch.cuda.init()
        return torch.cuda.default_generators[device.index]
    if device.type == "mps":
        return torch.mps._get_default_mps_generator()  # PyTorch has no public name for it.
    return torch.default_generator
