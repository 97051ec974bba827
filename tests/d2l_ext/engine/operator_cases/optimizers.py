"""Cases of the optimizers' updates."""

import numpy as np

from .registry import CASES, FORWARD_ONLY, UPDATES, add_case


def define_update(num_states, limit="clip_gradient", fixed=(), **optional):
    def draw(rng):
        attributes = rng.subset(wd=0.1, rescale_grad=0.5, **{limit: 0.4}, **optional)
        states = [rng.floats(3, 2, low=1) / 4**i for i in range(num_states)]
        return [*rng.floats(2, 3, 2), *states], {"lr": 0.1, **dict(fixed), **attributes}

    return draw


def define_multi_update(size, has_momentum, has_master):
    def draw(rng):
        dtypes = ["float16" if has_master and i < 2 else "float32" for i in range(size)] * 2
        attributes = rng.subset(rescale_grad=0.5, clip_gradient=0.4) | {
            "lrs": [0.1, 0.2],
            "wds": [0, 0.1],
        }
        attributes |= {"num_weights": 2} | ({"momentum": 0.9} if has_momentum else {})
        return [rng.floats(3).astype(dtype) for dtype in dtypes], attributes

    return draw


def define_preloaded(draw_multi_update):
    def draw(rng):
        arrays, attributes = draw_multi_update(rng)
        return [*arrays, *(np.float32(attributes.pop(key)) for key in ("lrs", "wds"))], attributes

    return draw


def draw_lamb(rng):
    attributes = rng.subset(rescale_grad=0.5, clip_gradient=0.4, lower_bound=2, upper_bound=2.2)
    attributes |= rng.subset(bias_correction=False, beta1=0.5, beta2=0.7, epsilon=0.1)
    attributes |= {"learning_rates": [0.1], "wds": [0.1], "step_count": [3], "num_tensors": 1}
    return [
        rng.floats(3) * rng.choice(1, 1, 0),
        *rng.floats(2, 3),
        rng.floats(3, low=0),
    ], attributes


add_case("sgd_update signsgd_update", define_update(0), UPDATES)
add_case("sgd_mom_update nag_mom_update", define_update(1, momentum=0.9), UPDATES)
add_case("signum_update", define_update(1, momentum=0.9, wd_lh=0.1), UPDATES)
add_case("adam_update", define_update(2, beta1=0.5, beta2=0.7, epsilon=0.1), UPDATES)
add_case("rmsprop_update", define_update(1, gamma1=0.5, epsilon=0.1, clip_weights=1), UPDATES)
add_case(
    "rmspropalex_update",
    define_update(3, gamma1=0.5, gamma2=0.5, epsilon=0.1, clip_weights=1),
    UPDATES,
)
add_case("ftrl_update", define_update(2, lamda1=0.5, beta=2), UPDATES)
add_case(
    "ftml_update",
    define_update(3, "clip_grad", {"t": 3}, beta1=0.5, beta2=0.7, epsilon=0.1),
    UPDATES,
)
add_case("multi_sgd_update", define_multi_update(2, False, False), UPDATES)
add_case("multi_sgd_mom_update", define_multi_update(3, True, False), UPDATES)
add_case("multi_mp_sgd_update", define_multi_update(3, False, True), UPDATES)
add_case("multi_mp_sgd_mom_update", define_multi_update(4, True, True), UPDATES)
for _name in ("sgd", "sgd_mom", "mp_sgd", "mp_sgd_mom"):
    add_case(
        f"preloaded_multi_{_name}_update", define_preloaded(CASES[f"multi_{_name}_update"]), UPDATES
    )
add_case("_multi_lamb_update", draw_lamb, UPDATES)
add_case(
    "multi_sum_sq", lambda rng: ([rng.floats(), rng.floats()], {"num_arrays": 2}), FORWARD_ONLY
)
add_case(
    "multi_lars",
    lambda rng: (
        [*abs(rng.halves(4, 5))],
        {"eta": 0.1, "eps": 0.01, **rng.subset(rescale_grad=0.5)},
    ),
    FORWARD_ONLY,
)
add_case(
    "reset_arrays", lambda rng: ([rng.floats(), rng.floats()], {"num_arrays": 2}), FORWARD_ONLY
)


def define_mixed_precision(draw):
    def draw_mixed_precision(rng):
        (weight, grad, *states), attributes = draw(rng)
        grad = grad.astype("float32" if "t" not in attributes and len(states) == 2 else "float16")
        return [weight.astype("float16"), grad, *states, weight], attributes

    return draw_mixed_precision


def draw_lamb_direction(rng):
    attributes = rng.subset(bias_correction=False, beta1=0.5, rescale_grad=0.5, clip_gradient=0.4)
    return [*rng.floats(3, 4), rng.floats(4, low=0.1)], {"t": 3, "wd": 0.1, **attributes}


def draw_lamb_step(rng):
    attributes = {"lr": 0.1, **rng.subset(lower_bound=1, upper_bound=1.5)}
    return [*rng.floats(2, 4), *abs(rng.halves(2, 1))], attributes


def draw_mixed_precision_lamb(rng):
    (weight, grad, *moments), attributes = draw_lamb(rng)
    return [*np.float16([weight, grad]), *moments, weight], attributes


add_case("lamb_update_phase1", draw_lamb_direction, FORWARD_ONLY)
add_case("mp_lamb_update_phase1", define_mixed_precision(draw_lamb_direction), FORWARD_ONLY)
add_case("lamb_update_phase2", draw_lamb_step, UPDATES)
add_case("_multi_mp_lamb_update", draw_mixed_precision_lamb, UPDATES)
for _name in "sgd_update", "sgd_mom_update", "nag_mom_update", "lamb_update_phase2":
    add_case(f"mp_{_name}", define_mixed_precision(CASES[_name]), UPDATES)
