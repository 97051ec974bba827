"""The first Chinese edition: branch `v1` of d2l-ai/d2l-zh, and its package `d2lzh`."""

from types import ModuleType

from d2l_ext.book.edition import Edition
from d2l_ext.environment.wheels import Wheel


def patch_package(d2lzh: ModuleType) -> None:
    from d2l_ext.book import downloads, optimization, sequences
    from d2l_ext.classifier import metrics, ops, training
    from d2l_ext.datasets import batches, fashion_mnist
    from d2l_ext.plotting import book as book_plots
    from d2l_ext.plotting import figure_output

    original = d2lzh.utils
    replacements = {
        "_get_batch": batches.split_batch,
        "data_iter": batches.data_iter,
        "data_iter_consecutive": sequences.wrap_corpus_iterator(
            original.data_iter_consecutive, False
        ),
        "data_iter_random": sequences.wrap_corpus_iterator(original.data_iter_random, True),
        "download_imdb": downloads.download_imdb,
        "download_voc_pascal": downloads.download_voc_pascal,
        "evaluate_accuracy": metrics.evaluate_accuracy,
        "get_fashion_mnist_labels": fashion_mnist.get_fashion_mnist_labels,
        "get_vocab_imdb": downloads.get_vocab_imdb,
        "grad_clipping": ops.grad_clipping,
        "load_data_fashion_mnist": batches.load_data_fashion_mnist,
        "load_data_jay_lyrics": sequences.wrap_corpus_loader(original.load_data_jay_lyrics),
        "load_data_time_machine": sequences.wrap_corpus_loader(original.load_data_time_machine),
        "predict_rnn": sequences.wrap_predictor(original.predict_rnn),
        "predict_rnn_gluon": sequences.wrap_predictor(original.predict_rnn_gluon),
        "preprocess_imdb": downloads.preprocess_imdb,
        "semilogy": book_plots.semilogy,
        "sgd": ops.sgd,
        "show_fashion_mnist": book_plots.show_fashion_mnist,
        "show_images": book_plots.show_images,
        "show_trace_2d": book_plots.wrap_plot(original.show_trace_2d),
        "train": training.train,
        "train_ch3": training.train_ch3,
        "train_ch5": training.train_ch5,
        "train_ch7": optimization.train_ch7,
        "train_gluon_ch7": optimization.train_gluon_ch7,
    }
    vars(original).update(replacements)
    vars(d2lzh).update(replacements)
    _patch_enter_to_return_self(original.Benchmark)
    figure_output.patch_pyplot_show()


def _patch_enter_to_return_self(manager: type) -> None:
    enter = vars(manager)["__enter__"]

    def __enter__(self: object) -> object:
        enter(self)
        return self

    manager.__enter__ = __enter__  # type: ignore[attr-defined]


EDITION = Edition(
    name="first",
    title="first edition",
    chinese_title="第一版",
    package=Wheel("d2lzh", "1.0.0", "any", 0.1),  # A dependency, so it is never fetched.
    patch_package=patch_package,
    unique_chapters={"chapter_prerequisite", "chapter_deep-learning-basics"},
    code_pattern=r"\bd2lzh\b|from mxnet import .*\bnd\b",
)
