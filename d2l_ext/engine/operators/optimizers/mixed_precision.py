"""Updates of float16 weights, which run the ordinary rule on a float32 master copy."""

import inspect
from typing import Any

from torch import Tensor

from d2l_ext.engine.operators.optimizers import elementwise, layerwise  # noqa: F401 (the rules)
from d2l_ext.engine.operators.registry import OPERATORS, operator


def _define_mixed_precision(name: str) -> None:
    """Register `mp_NAME`, which takes the inputs of `name` and then `weight32`."""
    rule = OPERATORS[name]

    def update(weight: Tensor, grad: Tensor, *states: Tensor, **attributes: Any) -> Tensor:
        result = rule.function(states[-1], grad.float(), *states[:-1], **attributes)
        return weight.copy_(result) if rule.in_place else result

    parameters = list(inspect.signature(rule.function).parameters.values())
    parameters.insert(len(rule.inputs), parameters[0].replace(name="weight32"))
    vars(update)["__signature__"] = inspect.Signature(parameters)
    traits = {"in_place": rule.in_place, "mutated_inputs": rule.mutated_inputs}
    operator(f"mp_{name}", mixed_types=True, **traits)(update)


for _name in "sgd_update", "sgd_mom_update", "nag_mom_update":
    _define_mixed_precision(_name)
_define_mixed_precision("lamb_update_phase1")
_define_mixed_precision("lamb_update_phase2")
