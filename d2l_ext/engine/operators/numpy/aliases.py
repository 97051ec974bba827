"""The operators of `nd` that `mxnet.np` and `mxnet.npx` offer under other names."""

_IMAGE_OPERATORS = """adjust_lighting crop flip_left_right flip_top_bottom normalize
    random_brightness random_color_jitter random_contrast random_flip_left_right
    random_flip_top_bottom random_hue random_lighting random_saturation resize to_tensor"""
_SAME_NAME = {
    "_np_": "repeat",
    "_npi_": "Custom argsort clip expand_dims gather_nd slice sort take tile",
    "_npx_": """batch_dot erf erfinv gamma gammaln gather_nd log_softmax one_hot pick reshape_like
        shape_array slice smooth_l1 softmax topk""",
}
_PRIVATE_NAMES = """copyto cvimdecode cvimread cvimresize full histogram hypot_scalar linspace
    maximum_scalar minimum_scalar random_randint rnn_param_concat scatter_set_nd shuffle
    slice_assign slice_assign_scalar"""

ALIASES = {
    **{prefix + name: name for prefix, names in _SAME_NAME.items() for name in names.split()},
    **{f"_npi_{name}": f"_{name}" for name in _PRIVATE_NAMES.split()},
    **{f"_npx__image_{name}": f"_image_{name}" for name in _IMAGE_OPERATORS.split()},
    "_npi_boolean_mask": "_contrib_boolean_mask",
    "_npi_cast": "Cast",
    "_npi_det": "_linalg_det",
    "_npi_inv": "_linalg_inverse",
    "_npi_maximum": "broadcast_maximum",
    "_npi_minimum": "broadcast_minimum",
    "_npi_slogdet": "_linalg_slogdet",
    "_npi_split": "_split_v2",
    "_npi_swapaxes": "SwapAxis",
    "_npx_activation": "Activation",
    "_npx_arange_like": "_contrib_arange_like",
    "_npx_batch_flatten": "Flatten",
    "_npx_batch_norm": "BatchNorm",
    "_npx_cast": "Cast",
    "_npx_convolution": "Convolution",
    "_npx_deconvolution": "Deconvolution",
    "_npx_dropout": "Dropout",
    "_npx_embedding": "Embedding",
    "_npx_fully_connected": "FullyConnected",
    "_npx_layer_norm": "LayerNorm",
    "_npx_leaky_relu": "LeakyReLU",
    "_npx_multibox_detection": "_contrib_MultiBoxDetection",
    "_npx_multibox_prior": "_contrib_MultiBoxPrior",
    "_npx_multibox_target": "_contrib_MultiBoxTarget",
    "_npx_pooling": "Pooling",
    "_npx_rnn": "RNN",
    "_npx_roi_pooling": "ROIPooling",
    "_npx_sequence_mask": "SequenceMask",
}
