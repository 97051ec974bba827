"""Deferred initialisation must not import PyTorch's compiler, which takes seconds."""

import pytest


@pytest.mark.slow
def test_ordinary_networks_import_no_compiler(python):
    program = """
        import sys, d2l_ext as d2l
        nn, rnn = d2l.nn, d2l.gluon.rnn
        for is_hybridized in (False, True):
            images, tokens = nn.HybridSequential(), nn.HybridSequential()
            images.add(nn.Conv2D(4, 3), nn.BatchNorm(), nn.MaxPool2D(), nn.Conv2DTranspose(2, 3))
            tokens.add(nn.Embedding(9, 4), rnn.LSTM(3, bidirectional=True), nn.LayerNorm())
            for net, shape in [(images, (2, 3, 8, 8)), (tokens, (5, 2))]:
                net.add(nn.Swish(), nn.Dropout(0.5), nn.Flatten(), nn.Dense(3))
                net.initialize()
                net.hybridize(is_hybridized)
                assert net(d2l.nd.ones(shape)).shape == (shape[0], 3)
        print(sorted({"torch._dynamo", "sympy"} & sys.modules.keys()))
    """
    assert python(program, D2L_EXT_ENGINE="torch").stdout == "[]\n"
