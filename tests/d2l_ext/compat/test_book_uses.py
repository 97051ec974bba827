"""Reduced versions of the book's uses of MXNet, NumPy, pandas and matplotlib."""

import collections
import copy
import pickle
import struct
from pathlib import Path

import numpy as np
import pytest

import d2l_ext as d2l

mx, nd, gluon, nn = d2l.mx, d2l.nd, d2l.gluon, d2l.nn
transforms = gluon.data.vision.transforms


@pytest.fixture
def photo(chapter_directory):
    pixels = np.random.default_rng(0).integers(0, 256, (48, 64, 3), dtype=np.uint8)
    d2l.plt.imsave("photo.png", pixels)
    return pixels


def test_a_one_element_result_formats_as_a_number():
    loss = nd.array([0.25, 0.75]).mean().asnumpy()
    assert "%f %f %d" % (loss, loss * 2, loss * 4) == "0.500000 1.000000 2"  # noqa: UP031
    assert repr(loss) == "array([0.5], dtype=float32)"
    assert type(loss.sum()) is np.float32
    assert type(loss + np.ones(3)) is np.ndarray


def test_one_element_result_pickles_as_a_plain_array_and_old_pickles_load():
    assert type(pickle.loads(pickle.dumps(nd.ones(1).asnumpy()))) is np.ndarray
    released = Path(__file__).with_name("one-element-array.pickle").read_bytes()
    assert pickle.loads(released).tolist() == [7]


def test_numpy_scalars_work_as_shapes_indices_and_arguments():
    two = np.int64(2)
    X = nd.arange(6).reshape((two, 3))
    assert nd.zeros((two, np.int32(3))).shape == (2, 3)
    assert X[:two, np.int32(1) :].asnumpy().tolist() == [[1, 2], [4, 5]]
    assert X[two - 1, two].asscalar() == 5
    assert mx.sym.zeros((two, two)).eval()[0].shape == (2, 2)
    boxes = nd.contrib.MultiBoxPrior(X.reshape((1, 1, 2, 3)), sizes=[np.float32(0.5)])
    assert boxes.shape == (1, 6, 4)


def test_indexing_by_arrays_and_lists():
    table = nd.zeros(8)
    table[3] = 7
    assert table[nd.array([[3, 0]], dtype="int32")].asnumpy().tolist() == [[7, 0]]
    X = nd.arange(12).reshape((1, 4, 3))
    assert X[0, [1, 3]].asnumpy().tolist() == [[3, 4, 5], [9, 10, 11]]
    assert X[0][nd.array([[2]]), :].asnumpy().tolist() == [[[6, 7, 8]]]


def test_operators_keep_their_documentation():
    assert "array of ones" in nd.ones_like.__doc__
    assert "rectified" in mx.sym.relu.__doc__
    assert copy.deepcopy(mx.sym.relu) is mx.sym.relu
    assert {"normal", "uniform"} <= set(dir(nd.random))


@pytest.mark.filterwarnings("ignore:Cannot decide type")
def test_hybridize_export_save_and_load():
    def mlp():
        net = nn.HybridSequential()
        net.add(nn.Dense(8, activation="relu"), nn.BatchNorm(), nn.Dropout(0.5), nn.Dense(2))
        return net

    net, X = mlp(), nd.random.normal(shape=(3, 5))
    net.initialize(mx.init.Xavier())
    expected = net(X).asnumpy()
    net.hybridize()
    net(X)
    net.export("mlp")
    net.save_parameters("mlp.params")
    loaded = mlp()
    loaded.load_parameters("mlp.params")
    exported = nn.SymbolBlock.imports("mlp-symbol.json", ["data"], "mlp-0000.params")
    for clone in (net, loaded, exported):
        np.testing.assert_allclose(clone(X).asnumpy(), expected, atol=1e-5)
    assert isinstance(net(mx.sym.var("data")), mx.sym.Symbol)


def test_a_convolutional_net_trains_on_resized_images(small_iters, capsys):
    d2l.seed(0)
    net = nn.Sequential()
    net.add(nn.Conv2D(4, 5, strides=4), nn.BatchNorm(), d2l.Residual(4), nn.MaxPool2D())
    net.add(nn.Dense(10))
    net.initialize(ctx=d2l.try_gpu(), init=mx.init.Xavier())
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.05})
    history = d2l.train_ch5(net, *small_iters(resize=48), 100, trainer, d2l.try_gpu(), 3)
    assert history[-1].loss < history[0].loss
    assert capsys.readouterr().out.splitlines()[1].startswith(f"{history[0]}, time ")


def test_segmentation_accuracy_is_per_pixel():
    X = nd.random.normal(shape=(4, 3, 5, 5))
    net = nn.Conv2D(3, 1, in_channels=3)
    net.initialize()
    net.weight.set_data(nd.eye(3).reshape((3, 3, 1, 1)))
    loss, batches = gluon.loss.SoftmaxCrossEntropyLoss(axis=1), [(X, X.argmax(axis=1))]
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0})
    (epoch,) = d2l.train(batches, batches, net, loss, trainer, d2l.try_all_gpus(), 1)
    assert (epoch.train_acc, epoch.test_acc) == (1, 1)
    assert epoch.loss == pytest.approx(loss(*batches[0]).mean().asscalar())


def test_image_augmentation_on_image_directory(photo):
    Path("images/cat").mkdir(parents=True)
    Path("photo.png").rename("images/cat/photo.png")
    dataset = gluon.data.vision.ImageFolderDataset("images")
    assert (dataset[0][0].asnumpy() == photo).all()
    augment = transforms.Compose(
        [
            transforms.Resize(40),
            transforms.RandomResizedCrop(32, scale=(0.64, 1), ratio=(0.5, 2)),
            transforms.CenterCrop(24),
            transforms.RandomFlipLeftRight(),
            transforms.RandomColorJitter(0.5, 0.5, 0.5, 0.5),
            transforms.RandomLighting(0.1),
            transforms.ToTensor(),
            transforms.Normalize([0.5] * 3, [0.2] * 3),
        ]
    )
    ((X, _),) = gluon.data.DataLoader(dataset.transform_first(augment), 1)
    assert X.shape == (1, 3, 24, 24)
    feature, label = d2l.voc_rand_crop(dataset[0][0], dataset[0][0], 10, 20)
    assert feature.shape == label.shape == (10, 20, 3)


def test_anchor_boxes(photo):
    anchors = mx.contrib.nd.MultiBoxPrior(nd.zeros((1, 3, 2, 2)), sizes=[0.5], ratios=[1])
    truth = nd.array([[[1, 0, 0, 0.5, 0.5]]])
    *_, classes = mx.contrib.nd.MultiBoxTarget(anchors, truth, nd.zeros((1, 3, 4)))
    assert classes.asnumpy().tolist() == [[2, 0, 0, 0]]
    axes = d2l.plt.imshow(mx.image.imread("photo.png").asnumpy()).axes
    d2l.show_bboxes(axes, anchors[0] * 48, ["a", "b"])
    assert len(axes.patches) == 4


def test_detection_records_are_cropped_at_random(photo, monkeypatch):
    header = mx.recordio.IRHeader(0, [2, 5, 0, 0.3, 0.3, 0.6, 0.6], 0, 0)
    records = mx.recordio.MXIndexedRecordIO("train.idx", "train.rec", "w")
    for index in range(4):
        records.write_idx(index, mx.recordio.pack(header, Path("photo.png").read_bytes()))
    records.close()
    batch = mx.image.ImageDetIter(
        4, (3, 16, 16), "train.rec", path_imgidx="train.idx", shuffle=True, rand_crop=1
    ).next()
    assert (batch.data[0].shape, batch.label[0].shape) == ((4, 3, 16, 16), (4, 1, 5))
    monkeypatch.setenv("D2L_EXT_MAX_BATCHES", "2")
    assert len(list(mx.image.ImageDetIter(1, (3, 16, 16), "train.rec"))) == 2


def test_recordio_pack_byte_layout():
    assert mx.recordio.pack((9, 2, 3, 4), b"x") == struct.pack("IfQQ", 0, 2, 3, 4) + b"x"
    assert mx.recordio.pack((0, [5, 6], 3, 4), b"") == struct.pack("IfQQff", 2, 0, 3, 4, 5, 6)


@pytest.mark.filterwarnings("ignore")
def test_estimator_stops_early_and_saves_best_checkpoint():
    from mxnet.gluon.contrib import estimator

    net, accuracy = nn.Dense(2, in_units=3), mx.metric.Accuracy()
    net.initialize()
    fitter = estimator.Estimator(net, gluon.loss.SoftmaxCELoss(), accuracy, context=mx.cpu())
    stopper = estimator.EarlyStoppingHandler(accuracy, mode="max", patience=2)
    saver = estimator.CheckpointHandler("saved", monitor=accuracy, save_best=True)
    batches = gluon.data.DataLoader(gluon.data.ArrayDataset(nd.ones((2, 3)), nd.arange(2)), 2)
    fitter.fit(batches, epochs=9, event_handlers=[stopper, saver])
    assert (stopper.best, stopper.stopped_epoch) == (0.5, 2)
    assert Path("saved/model-best.params").exists()


def test_model_zoo_network_runs():
    net = gluon.model_zoo.vision.resnet18_v2(classes=2)
    net.initialize()
    assert net(nd.ones((1, 3, 32, 32))).shape == (1, 2)


def test_vocabularies_and_embeddings():
    Path("vectors.txt").write_text("cat 1 2\ndog 3 4\n")
    vocab = d2l.text.vocab.Vocabulary(collections.Counter(["dog", "dog", "emu"]))
    vectors = d2l.text.embedding.CustomEmbedding("vectors.txt", vocabulary=vocab)
    assert vectors.idx_to_vec.asnumpy().tolist() == [[0, 0], [3, 4], [0, 0]]


@pytest.mark.parametrize("layer", ["RNN", "GRU", "LSTM"])
def test_recurrent_models_learn_a_cycle(layer, capsys):
    d2l.seed(0)
    model = d2l.RNNModel(getattr(gluon.rnn, layer)(16), 3)
    vocabulary = (list("abc"), {"a": 0, "b": 1, "c": 2})
    d2l.train_and_predict_rnn_gluon(
        model, 16, 3, d2l.try_gpu(), [0, 1, 2] * 60, *vocabulary, 20, 5, 10, 0.1, 4, 20, 4, ["ab"]
    )
    assert " - abcabc" in capsys.readouterr().out


def test_house_price_numeric_columns_are_selected(python):
    result = python("""
        import io, d2l_ext.compat.programs.legacy_apis
        d2l_ext.compat.programs.legacy_apis.restore_legacy_apis()
        import pandas as pd
        from mxnet import nd
        table = pd.read_csv(io.StringIO("area,street\\n1,a\\n3,\\n"))
        numeric = table.dtypes[table.dtypes != "object"].index
        table[numeric] = table[numeric].apply(lambda x: (x - x.mean()) / x.std(ddof=0))
        print(nd.array(pd.get_dummies(table, dummy_na=True).values).asnumpy().tolist())
    """)
    assert result.stdout == "[[-1.0, 1.0, 0.0], [1.0, 0.0, 1.0]]\n"


def test_a_pool_maps_a_function_that_its_workers_cannot_import(python):
    """Like a notebook's cells, the code of `python -c` is in no file."""
    result = python("""
        import multiprocessing, os, d2l_ext.compat.programs.legacy_apis
        d2l_ext.compat.programs.legacy_apis.restore_legacy_apis()
        class Dataset:
            def add_one(self, value):
                return value + 1
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(pool.map(Dataset().add_one, [1, 2]), os.getpid() in pool.starmap(os.getpid, [()]))
    """)
    assert result.stdout == "[2, 3] False\n"
