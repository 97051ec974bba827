"""`DataLoader`'s worker processes on the engine."""

import multiprocessing

import pytest


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_large_batches_arrive_and_an_abandoned_loader_exits(python):
    program = """
        import faulthandler, multiprocessing, numpy as np, d2l_ext as d2l
        faulthandler.dump_traceback_later(100, exit=True)
        multiprocessing.set_start_method("fork")
        rows = np.random.rand(400, 4000)
        for _ in range(4):
            loader = d2l.gluon.data.DataLoader(rows, batch_size=8, num_workers=4)
            np.testing.assert_array_equal(next(iter(loader)).asnumpy(), rows[:8], strict=True)
            del loader
    """
    python(program, D2L_EXT_ENGINE="torch")
