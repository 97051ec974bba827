"""Random samples.

`_random_NAME` takes a distribution's parameters as attributes, `_random_NAME_like` takes the shape
from an array, and `_sample_NAME` takes arrays of parameters and draws `shape` samples for each.
"""

import inspect
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from d2l_ext.engine.operators.creation import Device, DType
from d2l_ext.engine.operators.registry import Shape, operator


def _allocate(shape: Shape, ctx: Device, dtype: DType) -> Tensor:
    if dtype and not dtype.is_floating_point:
        raise TypeError(f"expected a floating-point dtype, got {dtype}".replace("torch.", ""))
    return torch.empty(shape or 1, dtype=dtype or torch.float32, device=ctx)


def _validate_positive(**parameters: float) -> None:
    for name, value in parameters.items():
        if not value > 0:
            raise ValueError(f"expected {name} > 0, got {value}")


def _prepare_parameter(parameter: Tensor) -> Tensor:
    """Apple's GPU has no Poisson or gamma sampler, and the CPU none for float16."""
    parameter = parameter.cpu() if parameter.is_mps else parameter
    return parameter.to(torch.promote_types(parameter.dtype, torch.float32))


def _draw_poisson(rate: Tensor) -> Tensor:
    return torch.poisson(_prepare_parameter(rate)).to(rate)


def draw_gamma(concentration: Tensor) -> Tensor:
    distribution = torch.distributions.Gamma(_prepare_parameter(concentration), 1, False)
    return distribution.sample().to(concentration)


@operator("_random_uniform", "random_uniform", "uniform")
def uniform(
    *, low: float = 0, high: float = 1, shape: Shape = (), ctx: Device = None, dtype: DType = None
) -> Tensor:
    return _allocate(shape, ctx, dtype).uniform_().mul_(high - low).add_(low)


@operator("_random_normal", "random_normal", "normal")
def normal(
    *, loc: float = 0, scale: float = 1, shape: Shape = (), ctx: Device = None, dtype: DType = None
) -> Tensor:
    _validate_positive(scale=scale)
    return _allocate(shape, ctx, dtype).normal_(loc, scale)


@operator("_random_exponential", "random_exponential")
def exponential(
    *, lam: float = 1, shape: Shape = (), ctx: Device = None, dtype: DType = None
) -> Tensor:
    _validate_positive(lam=lam)
    return _allocate(shape, ctx, dtype).exponential_(lam)


@operator("_random_poisson", "random_poisson")
def poisson(
    *, lam: float = 1, shape: Shape = (), ctx: Device = None, dtype: DType = None
) -> Tensor:
    return _draw_poisson(_allocate(shape, ctx, dtype).fill_(lam))


@operator("_random_gamma", "random_gamma")
def gamma(
    *, alpha: float = 1, beta: float = 1, shape: Shape = (), ctx: Device = None, dtype: DType = None
) -> Tensor:
    """`beta` is the scale."""
    _validate_positive(alpha=alpha, beta=beta)
    return draw_gamma(_allocate(shape, ctx, dtype).fill_(alpha)) * beta


@operator("_random_negative_binomial", "random_negative_binomial")
def negative_binomial(
    *, k: int = 1, p: float = 1, shape: Shape = (), ctx: Device = None, dtype: DType = None
) -> Tensor:
    _validate_positive(k=k, p=p)
    return _draw_poisson(draw_gamma(_allocate(shape, ctx, dtype).fill_(k)) * (1 / p - 1))


@operator("_random_generalized_negative_binomial", "random_generalized_negative_binomial")
def generalized_negative_binomial(
    *, mu: float = 1, alpha: float = 1, shape: Shape = (), ctx: Device = None, dtype: DType = None
) -> Tensor:
    """`mu` is the mean, and `alpha` the dispersion: 0 gives the Poisson distribution."""
    means = _allocate(shape, ctx, dtype).fill_(mu)
    return sample_generalized_negative_binomial(means, torch.full_like(means, alpha))


@operator("_random_randint", "random_randint")
def randint(
    *, low: int, high: int, shape: Shape = (), ctx: Device = None, dtype: DType = None
) -> Tensor:
    return torch.randint(low, high, shape, dtype=dtype or torch.int32, device=ctx)


def _define_like(sample: Callable[..., Tensor]) -> None:
    def sample_like(data: Tensor, **parameters: float) -> Tensor:
        return sample(**parameters, shape=data.shape, ctx=data.device, dtype=data.dtype)

    data_input = inspect.signature(sample_like).parameters["data"]
    *attributes, _shape, _ctx, _dtype = inspect.signature(sample).parameters.values()
    vars(sample_like)["__signature__"] = inspect.Signature([data_input, *attributes])
    operator(f"_random_{sample.__name__}_like")(sample_like)


for _sample in uniform, normal, exponential, poisson, gamma:
    _define_like(_sample)
_define_like(negative_binomial)
_define_like(generalized_negative_binomial)


def _expand_parameter(parameter: Tensor, shape: Shape, dtype: DType) -> Tensor:
    """Repeat each distribution's parameter for each of its samples."""
    dtype = dtype or (parameter.dtype if parameter.is_floating_point() else torch.float32)
    return parameter.detach().to(dtype)[..., *[None] * len(shape)].expand(parameter.shape + shape)


def _register_sampler(name: str) -> Any:
    return operator(f"_sample_{name}", f"sample_{name}", same_shape=True)


@_register_sampler("uniform")
def sample_uniform(low: Tensor, high: Tensor, *, shape: Shape = (), dtype: DType = None) -> Tensor:
    low, high = _expand_parameter(low, shape, dtype), _expand_parameter(high, shape, dtype)
    return low + (high - low) * torch.rand_like(low)


@_register_sampler("normal")
def sample_normal(mu: Tensor, sigma: Tensor, *, shape: Shape = (), dtype: DType = None) -> Tensor:
    mu, sigma = _expand_parameter(mu, shape, dtype), _expand_parameter(sigma, shape, dtype)
    return mu + sigma * torch.randn_like(mu)


@_register_sampler("exponential")
def sample_exponential(lam: Tensor, *, shape: Shape = (), dtype: DType = None) -> Tensor:
    lam = _expand_parameter(lam, shape, dtype)
    return torch.empty_like(lam).exponential_() / lam


@_register_sampler("poisson")
def sample_poisson(lam: Tensor, *, shape: Shape = (), dtype: DType = None) -> Tensor:
    return _draw_poisson(_expand_parameter(lam, shape, dtype))


@_register_sampler("gamma")
def sample_gamma(alpha: Tensor, beta: Tensor, *, shape: Shape = (), dtype: DType = None) -> Tensor:
    alpha, beta = _expand_parameter(alpha, shape, dtype), _expand_parameter(beta, shape, dtype)
    return draw_gamma(alpha) * beta


@_register_sampler("negative_binomial")
def sample_negative_binomial(
    k: Tensor, p: Tensor, *, shape: Shape = (), dtype: DType = None
) -> Tensor:
    return _draw_poisson(sample_gamma(k, 1 / p - 1, shape=shape, dtype=dtype))


@_register_sampler("generalized_negative_binomial")
def sample_generalized_negative_binomial(
    mu: Tensor, alpha: Tensor, *, shape: Shape = (), dtype: DType = None
) -> Tensor:
    mu, alpha = _expand_parameter(mu, shape, dtype), _expand_parameter(alpha, shape, dtype)
    factors = draw_gamma(torch.where(alpha > 0, 1 / alpha, 1)) * alpha
    return _draw_poisson(mu * torch.where(alpha > 0, factors, 1))


@operator(
    "_sample_multinomial",
    "sample_multinomial",
    outputs=lambda attributes: 1 + attributes["get_prob"],
)
def sample_multinomial(
    data: Tensor, *, shape: Shape = (), get_prob: bool = False, dtype: torch.dtype = torch.int32
) -> Any:
    """Draw from each row of probabilities. With `get_prob`, also return the log-probabilities."""
    rows = data.reshape(-1, data.shape[-1])
    indices = torch.multinomial(rows.detach(), math.prod(shape), replacement=True)
    output_shape = (*data.shape[:-1], *shape) or (1,)
    samples = indices.to(dtype).reshape(output_shape)
    return (samples, rows.gather(1, indices).log().reshape(output_shape)) if get_prob else samples


@operator("_shuffle", "shuffle")
def shuffle(data: Tensor) -> Tensor:
    return data[torch.randperm(len(data), device=data.device)]
