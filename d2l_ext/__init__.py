"""Dive into Deep Learning on current Python, on real MXNet or on PyTorch.

Import this first; afterwards `import mxnet` and `import d2lzh` work. It exports every name of
d2lzh, and its own. Each export is imported on first use.
"""

from importlib import import_module
from typing import Any

from d2l_ext import patches

_OWN_EXPORTS = {
    "environment.devices": "seed select_device",
    "classifier.history": "Epoch History",
    "datasets.batches": "ImageBatches load_data_fashion_mnist",
    "datasets.fashion_mnist": "get_fashion_mnist_labels",
    "classifier.metrics": "accuracy confusion_matrix evaluate_accuracy",
    "classifier.ops": "cross_entropy log_softmax sgd softmax softmax_cross_entropy",
    "plotting.classifier": "plot_confusion plot_history plot_predictions plot_weights",
    "classifier.model": "SoftmaxRegression",
    "classifier.training": "train train_ch3 train_ch5",
}
_D2LZH_EXPORTS = """
    Benchmark RNNModel Residual VOCSegDataset VOC_CLASSES VOC_COLORMAP bbox_to_rect corr2d
    count_tokens data_iter data_iter_consecutive data_iter_random download_imdb
    download_voc_pascal get_data_ch7 get_tokenized_imdb get_vocab_imdb
    grad_clipping linreg load_data_jay_lyrics load_data_pikachu load_data_time_machine
    mkdir_if_not_exist predict_rnn predict_rnn_gluon predict_sentiment preprocess_imdb read_imdb
    read_voc_images resnet18 semilogy set_figsize show_bboxes show_fashion_mnist show_images
    show_trace_2d squared_loss to_onehot train_2d train_and_predict_rnn
    train_and_predict_rnn_gluon train_ch7 train_gluon_ch7 try_all_gpus try_gpu use_svg_display
    voc_label_indices voc_rand_crop
    autograd collections display gdata gloss gluon gutils image init math mx nd nn np os plt
    random sys tarfile text time utils zipfile
"""
_EXPORT_MODULES = {
    **dict.fromkeys(_D2LZH_EXPORTS.split(), "d2lzh"),
    **{
        name: f"d2l_ext.{module}"
        for module, names in _OWN_EXPORTS.items()
        for name in names.split()
    },
}

__all__ = sorted(_EXPORT_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _EXPORT_MODULES:
        raise AttributeError(f"module 'd2l_ext' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(_EXPORT_MODULES[name]), name)
    return value


def __dir__() -> list[str]:
    return __all__


patches.install()
