"""Writes MXNet's kinds of file, or reads those that the other engine wrote."""

import pickle
import sys
from pathlib import Path

from networks import NETWORKS, TOKENS, NumpyInitializer, make_sequential
from programs import d2l, mx, nd, nn, normal
from run_programs import plain
from symbol_programs import CONTROL_FLOW, Function

MAGIC = (0xCED7230A).to_bytes(4, "little")
RECORDS = [b"odd", MAGIC, b"four" + MAGIC * 2 + b"x" + MAGIC, bytes(range(256))]
DTYPES = "float16", "float32", "float64", "uint8", "int8", "int32", "int64"


def create_networks():
    for name in ("lenet", "bilstm", "attention", "resnet18_v2"):
        shape, make = NETWORKS[name]
        yield (
            name,
            make_sequential(make(), nn.Dense(3)),
            nd.ones(shape) if shape == TOKENS else normal(*shape),
        )


def make_loop_inputs():
    return nd.arange(24).reshape((4, 2, 3)).sin(), nd.ones((2, 3))


def write_files():
    arrays = [nd.arange(6).reshape((2, 3)).astype(dtype) for dtype in DTYPES]
    nd.save("list", arrays)
    nd.save("字典", {"权重": arrays[0]})
    records = mx.recordio.MXRecordIO("records", "w")
    for record in RECORDS:
        records.write(record)
    records.close()
    results = [arrays, arrays[0], list(map(bytes.hex, RECORDS))]
    for name, net, X in list(create_networks()):
        net.initialize(NumpyInitializer())
        net.hybridize()
        results += [net(X)] * 2
        net.export(name)
        net.save_parameters(f"{name}.params")
    for forward in CONTROL_FLOW:
        net = Function(forward, nn.Dense(3, in_units=3))
        net.initialize(mx.init.One())
        net.hybridize()
        results.append(net(*make_loop_inputs()))
        net.export(forward.__name__)
    return results


def read_files():
    records = iter(mx.recordio.MXRecordIO("records", "r").read, None)
    results = [nd.load("list"), nd.load("字典")["权重"], list(map(bytes.hex, records))]
    for name, net, X in list(create_networks()):
        net.load_parameters(f"{name}.params")
        imported = nn.SymbolBlock.imports(f"{name}-symbol.json", ["data"], f"{name}-0000.params")
        (outer := make_sequential(imported)).hybridize()
        results += [net(X), outer(X)]
    for name in (forward.__name__ for forward in CONTROL_FLOW):
        net = nn.SymbolBlock.imports(
            f"{name}-symbol.json", ["data0", "data1"], f"{name}-0000.params"
        )
        results.append(net(*make_loop_inputs()))
    return results


d2l.seed(0)
Path(sys.argv[1]).write_bytes(
    pickle.dumps(plain({"write": write_files, "read": read_files}[sys.argv[2]]()))
)
