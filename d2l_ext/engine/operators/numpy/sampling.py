"""Random samples. Each parameter is an attribute, or where that is None, the next input.

A sample is a transform of noise, so it has a gradient with respect to the parameters.
"""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from d2l_ext.engine.operators.creation import Device, DType
from d2l_ext.engine.operators.registry import Floats, Shape, operator
from d2l_ext.engine.operators.sampling import draw_gamma
from d2l_ext.engine.state import ParameterError

Condition = tuple[str, Callable[[Any], Any]]  # Its description, and a test of a number or a tensor.

_POSITIVE: Condition = "positive", lambda value: value > 0
_NONNEGATIVE: Condition = "at least 0", lambda value: value >= 0
_PROBABILITY: Condition = "from 0 to 1", lambda value: (value >= 0) & (value <= 1)


def _validate(name: str, value: Tensor | float, condition: Condition) -> None:
    description, test = condition
    if isinstance(value, Tensor):
        if not value.is_meta and not test(value).all():
            raise ParameterError(f"{name} must be {description}, got {value[~test(value)][0]}")
    elif not test(value):
        raise ParameterError(f"{name} must be {description}, got {value}")


def _allocate(
    inputs: Sequence[Tensor], size: Shape | None, ctx: Device, dtype: DType, is_batch: bool = False
) -> Tensor:
    """Memory for the noise. With `is_batch`, `size` precedes the parameters' shape."""
    shape = tuple(torch.broadcast_tensors(*inputs)[0].shape) if inputs else ()
    if size is not None:
        pairs = zip(reversed(shape), reversed(size), strict=False)
        if not is_batch and (len(shape) > len(size) or any(a not in (1, b) for a, b in pairs)):
            raise ValueError(f"the parameters' shape {shape} does not broadcast to {size=}")
        shape = size + shape if is_batch else size
    noise_dtype = torch.float64 if dtype is torch.float64 else torch.float32
    return torch.empty(shape, dtype=noise_dtype, device=inputs[0].device if inputs else ctx)


def _register_distribution(name: str, is_batch: bool = False, **conditions: Condition) -> Any:
    """The decorated function takes memory for noise and the parameters, and returns samples."""

    def register(transform: Callable[..., Tensor]) -> Callable[..., Tensor]:
        _, *parameter_names = inspect.signature(transform).parameters

        def sample(
            *inputs: Tensor,
            size: Shape | None = None,
            ctx: Device = None,
            dtype: DType = None,
            **scalars: float | None,
        ) -> Tensor:
            noise = _allocate(inputs, size, ctx, dtype, is_batch)
            arrays = (tensor.to(noise.dtype) for tensor in inputs)
            parameters: dict[str, Any] = {
                key: next(arrays) if scalars.get(key) is None else scalars[key]
                for key in parameter_names
            }
            for key, condition in conditions.items():
                _validate(key, parameters[key], condition)
            return transform(noise, **parameters).to(dtype or torch.float32)

        inputs, size, *others, _ = inspect.signature(sample).parameters.values()
        attributes = [size.replace(name=key, annotation=float | None) for key in parameter_names]
        vars(sample)["__signature__"] = inspect.Signature([inputs, *attributes, size, *others])
        operator(f"_npi_{name}", is_random=True, mixed_types=True)(sample)
        return transform

    return register


def _draw_open_uniform(noise: Tensor) -> Tensor:
    """Strictly between 0 and 1, so that logarithms are finite."""
    return noise.uniform_().clamp_(min=torch.finfo(noise.dtype).tiny)


@_register_distribution("uniform")
@_register_distribution("uniform_n", is_batch=True)
def sample_uniform(noise: Tensor, low: Any, high: Any) -> Tensor:
    return low + (high - low) * noise.uniform_()


@_register_distribution("normal", scale=_NONNEGATIVE)
@_register_distribution("normal_n", is_batch=True, scale=_NONNEGATIVE)
def sample_normal(noise: Tensor, loc: Any, scale: Any) -> Tensor:
    return loc + scale * noise.normal_()


@_register_distribution("logistic", scale=_NONNEGATIVE)
def sample_logistic(noise: Tensor, loc: Any, scale: Any) -> Tensor:
    return loc + scale * _draw_open_uniform(noise).logit()


@_register_distribution("gumbel", scale=_NONNEGATIVE)
def sample_gumbel(noise: Tensor, loc: Any, scale: Any) -> Tensor:
    return loc - scale * _draw_open_uniform(noise).log().neg().log()


@_register_distribution("exponential", scale=_NONNEGATIVE)
def sample_exponential(noise: Tensor, scale: Any) -> Tensor:
    return scale * noise.exponential_()


@_register_distribution("rayleigh", scale=_NONNEGATIVE)
def sample_rayleigh(noise: Tensor, scale: Any) -> Tensor:
    return scale * noise.exponential_(0.5).sqrt()


@_register_distribution("weibull", a=_POSITIVE)
def sample_weibull(noise: Tensor, a: Any) -> Tensor:
    return noise.exponential_() ** (1 / a)


@_register_distribution("pareto", a=_POSITIVE)
def sample_pareto(noise: Tensor, a: Any) -> Tensor:
    return (noise.exponential_() / a).expm1()


@_register_distribution("powerd", a=_POSITIVE)
def sample_power(noise: Tensor, a: Any) -> Tensor:
    return noise.uniform_() ** (1 / a)


@_register_distribution("gamma", shape=_POSITIVE, scale=_POSITIVE)
def sample_gamma(noise: Tensor, shape: Any, scale: Any) -> Tensor:
    return scale * draw_gamma(noise.zero_() + shape)


@operator("_npi_bernoulli", is_random=True)
def sample_bernoulli(
    *inputs: Tensor,
    prob: float | None = None,
    logit: float | None = None,
    size: Shape | None = None,
    ctx: Device = None,
    dtype: DType = None,
    is_logit: bool = False,
) -> Tensor:
    noise = _allocate(inputs, size, ctx, None).uniform_()
    parameter: Any = inputs[0].detach() if inputs else logit if is_logit else prob
    if not is_logit:
        _validate("prob", parameter, _PROBABILITY)
    return ((noise.logit() if is_logit else noise) < parameter).to(dtype or torch.float32)


@operator("_npi_multinomial", is_random=True, result_dtype=torch.int64)
def sample_multinomial(
    *inputs: Tensor,
    n: int,
    pvals: Floats | None = None,
    size: Shape | None = None,
    ctx: Device = None,
) -> Tensor:
    """Count the outcomes of `n` trials. The last outcome has whatever probability is left."""
    probabilities = inputs[0].tolist() if inputs else pvals or ()
    if min(probabilities, default=0) < 0 or sum(probabilities[:-1]) > 1 + 1e-6:
        raise ValueError(f"pvals must be at least 0 and add up to at most 1, got {probabilities}")
    # One binomial draw for each outcome, so that time and memory do not grow with `n`.
    remaining = torch.full(size or (), float(n), dtype=torch.float64, device="cpu")
    counts, remaining_mass = [], 1.0
    for probability in probabilities[:-1]:
        fraction = min(probability / remaining_mass, 1) if remaining_mass > 0 else 1
        counts.append(torch.binomial(remaining, torch.full_like(remaining, fraction)))
        remaining, remaining_mass = remaining - counts[-1], remaining_mass - probability
    table = torch.stack([*counts, remaining], -1)[..., : len(probabilities)]
    return table.to(inputs[0].device if inputs else ctx, torch.int64)


@operator("_npi_choice", is_random=True, mixed_types=True, result_dtype=torch.int64)
def choose_indices(
    *inputs: Tensor,
    a: int | None = None,
    size: Shape | None = None,
    ctx: Device = None,
    replace: bool = True,
    weighted: bool = False,
) -> Tensor:
    """The inputs are the population unless `a` is its size, and the weights if `weighted`."""
    population, shape = len(inputs[0]) if a is None else a, torch.Size(size or ())
    device, count = inputs[0].device if inputs else ctx, shape.numel()
    if not replace and count > population:
        raise ValueError(f"cannot choose {count} of {population} items without replacement")
    if weighted and count:
        if inputs[-1].shape != (population,):
            raise ValueError(f"expected p of shape ({population},), got {tuple(inputs[-1].shape)}")
        return torch.multinomial(inputs[-1].detach().float(), count, replace).view(shape)
    if replace:
        return torch.randint(population, shape, device=device)
    return torch.randperm(population, device=device)[:count].view(shape)
