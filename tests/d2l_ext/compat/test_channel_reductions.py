import pytest

from d2l_ext.environment import wheels


@pytest.mark.skipif(not wheels.get_mxnet_wheel(), reason="needs real MXNet")
def test_batch_norm_from_scratch_matches_its_closed_form(python):
    code = """
        import d2l_ext, numpy
        from mxnet import autograd, nd, np

        rng, axes = numpy.random.default_rng(0), (0, 2, 3)
        X, head = rng.normal(1, 2, (2, 20, 3, 30, 31))
        gamma, beta = rng.normal(size=(2, 1, 3, 1, 1))
        def average(values): return values.mean(axis=axes, keepdims=True)
        deviation = X.std(axes, keepdims=True)
        Z = (X - average(X)) / deviation
        expected = [
            gamma * Z + beta,
            gamma / deviation * (head - average(head) - Z * average(head * Z)),
            (head * Z).sum(axes, keepdims=True),
            head.sum(axes, keepdims=True),
        ]
        for namespace in nd, np:
            subtract = type(namespace.ones(1)).__sub__
            x, g, b = inputs = [namespace.array(a, dtype="float32") for a in (X, gamma, beta)]
            for array in inputs:
                array.attach_grad()
            with autograd.record():
                mean = average(x)
                y = g * ((x - mean) / namespace.sqrt(average((x - mean) ** 2))) + b
            y.backward(namespace.array(head, dtype="float32"))
            assert type(x).__sub__ is not subtract
            for actual, reference in zip([y, x.grad, g.grad, b.grad], expected):
                numpy.testing.assert_allclose(actual.asnumpy(), reference, rtol=1e-3, atol=1e-4)
    """
    python(code, D2L_EXT_ENGINE="mxnet")
