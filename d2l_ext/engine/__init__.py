"""MXNet's native library, on PyTorch. It knows nothing of the book.

MXNet is Python (NDArray, autograd, Gluon, the optimisers) over one library in C++. We keep all of
that Python and answer its calls. In: calls to C functions and operators. Out: PyTorch tensors.

    bootstrap        hands the engine to MXNet as it imports
    frontend/        replacements for MXNet's hottest Python: NDArray's methods, `nd`'s functions
    c_api/           the C functions, which unpack their arguments and call what follows
    symbolic/        graphs of operators: their shapes, types and evaluation
    replay/          repeated training steps as CUDA graphs
    dispatch         running a kernel on arrays
    tape             what autograd has recorded, and the gradients
    arrays           what an NDArray's handle is
    operators/       the arithmetic, as functions of tensors
    random_streams   one random stream for each context
    devices          which PyTorch device a context is
    state            the modes that a computation runs in
"""
