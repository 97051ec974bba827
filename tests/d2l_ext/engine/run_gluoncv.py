"""`run_gluoncv.py RESULTS DEVICE`: the outputs of GluonCV's models, from seeded weights."""

import math
import pickle
import sys
from pathlib import Path

from programs import d2l, mx, normal
from run_programs import plain

import gluoncv  # isort: skip (d2l_ext must be imported first)

# Each model's arguments, and the side of its images.
MODELS = {
    "cifar_resnet20_v1": ({}, 32),
    "ssd_300_mobilenet0.25_voc": ({"pretrained_base": False}, 96),
    "yolo3_mobilenet0.25_voc": ({"pretrained_base": False}, 64),
}


def compute_outputs(name, arguments, side):
    d2l.seed(0)
    net = gluoncv.model_zoo.get_model(name, **arguments)
    net.initialize()
    images = normal(2, 3, side, side)
    net(images)  # For the deferred shapes.
    for parameter_name, parameter in net.collect_params().items():
        shape = parameter.shape
        if parameter_name.endswith("weight"):
            parameter.set_data(normal(*shape) * (1.5 / math.prod(shape[1:])) ** 0.5)
        elif parameter_name.endswith(("bias", "beta", "mean", "gamma", "var")):
            parameter.set_data(normal(*shape) / 10 + parameter_name.endswith(("gamma", "var")))
    outputs = [net(images)]
    net.hybridize()
    return plain([*outputs, net(images)])


if __name__ == "__main__":
    gluoncv.utils.check_version("0.6.0")
    with mx.Context(sys.argv[2]):
        results = {name: compute_outputs(name, *settings) for name, settings in MODELS.items()}
    Path(sys.argv[1]).write_bytes(pickle.dumps(results))
