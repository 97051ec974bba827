import gzip
import hashlib
import struct

import numpy as np
import pytest

import d2l_ext as d2l
from d2l_ext import resources
from d2l_ext.datasets.fashion_mnist import read_split

vision = d2l.gdata.vision
IMAGES = np.arange(5 * 4 * 6, dtype=np.uint8).reshape(5, 4, 6)
LABELS = np.array([3, 1, 4, 1, 5], np.uint8)


def encode_idx(array):
    return struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape) + array.tobytes()


def write_files(directory, suffix=".gz", pack=gzip.compress):
    for split in ("train", "t10k"):
        (directory / f"{split}-images-idx3-ubyte{suffix}").write_bytes(pack(encode_idx(IMAGES)))
        (directory / f"{split}-labels-idx1-ubyte{suffix}").write_bytes(pack(encode_idx(LABELS)))


def test_the_files_are_the_official_revision():
    hashes = {
        "t10k-images": "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
        "t10k-labels": "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
        "train-images": "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
        "train-labels": "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
    }
    for name, expected in hashes.items():
        [path] = (resources.DATA / "fashion-mnist").glob(f"{name}-*")
        content = gzip.decompress(path.read_bytes())
        assert hashlib.sha256(content).hexdigest() == expected


@pytest.mark.parametrize("resize", [None, 96, 224, (20, 36)])
def test_batches_equal_those_of_gluons_transforms_bit_for_bit(resize):
    steps = [vision.transforms.Resize(resize)] if resize else []
    transform = vision.transforms.Compose([*steps, vision.transforms.ToTensor()])
    gluon_loader = d2l.gdata.DataLoader(
        vision.FashionMNIST(train=False).transform_first(transform), 24
    )
    _, actual = d2l.load_data_fashion_mnist(24, resize)
    assert len(actual) == len(gluon_loader)
    for _, batch, expected in zip(range(4), actual, gluon_loader, strict=False):
        for array, expected_array in zip(batch, expected, strict=True):
            np.testing.assert_array_equal(array.asnumpy(), expected_array.asnumpy(), strict=True)


def test_each_epoch_reshuffles_all_examples():
    train_iter, test_iter = d2l.load_data_fashion_mnist(256)
    assert (len(train_iter), len(test_iter)) == (235, 40)
    first, second = ([y.asnumpy() for _, y in train_iter] for _ in range(2))
    assert [len(y) for y in first] == [256] * 234 + [96]
    assert np.bincount(np.concatenate(first)).tolist() == [6000] * 10
    assert (first[0] != second[0]).any()


@pytest.mark.parametrize("resize", [None, 8])
def test_batches_do_not_share_memory(resize):
    batches = d2l.ImageBatches(IMAGES, LABELS, 1, resize=resize)
    expected = [[array.asnumpy().tolist() for array in batch] for batch in batches]
    edited, *kept = batches
    for array in edited:
        array[:] = 9
    assert [[array.asnumpy().tolist() for array in batch] for batch in batches] == expected
    assert [[array.asnumpy().tolist() for array in batch] for batch in kept] == expected[1:]


def test_shuffling_keeps_images_with_their_labels():
    for X, y in d2l.ImageBatches(IMAGES, IMAGES[:, 0, 0], 2, shuffle=True):
        assert (X[:, 0, 0, 0] * 255).round().asnumpy().tolist() == y.asnumpy().tolist()


@pytest.mark.parametrize(("suffix", "pack"), [(".gz", gzip.compress), ("", bytes), (".gz", bytes)])
def test_custom_root_is_read_with_or_without_gzip(tmp_path, suffix, pack):
    write_files(tmp_path, suffix, pack)
    ((X, y),) = d2l.load_data_fashion_mnist(8, root=tmp_path)[1]
    np.testing.assert_allclose(X.asnumpy()[:, 0], IMAGES / 255, rtol=1e-6)
    assert y.asnumpy().tolist() == LABELS.tolist()
    assert len(vision.FashionMNIST(root=str(tmp_path))) == 5


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(encode_idx(IMAGES))[:-20],
        gzip.compress(encode_idx(IMAGES)[:-1]),
        encode_idx(IMAGES)[:10],
        encode_idx(IMAGES[:4]),
        encode_idx(LABELS),
        b"",
        b"<html>Not found</html>",
    ],
    ids=[
        "truncated gzip",
        "truncated values",
        "truncated header",
        "too few",
        "labels",
        "empty",
        "web page",
    ],
)
def test_corrupt_file_is_reported_and_not_modified(tmp_path, content):
    write_files(tmp_path)
    path = tmp_path / "train-images-idx3-ubyte.gz"
    path.write_bytes(content)
    for load in (vision.FashionMNIST, lambda root: d2l.load_data_fashion_mnist(2, root=root)):
        with pytest.raises(ValueError, match=path.name):
            load(tmp_path)
    assert path.read_bytes() == content


def test_missing_file_is_reported(tmp_path):
    write_files(tmp_path)
    (tmp_path / "t10k-labels-idx1-ubyte.gz").unlink()
    with pytest.raises(FileNotFoundError, match="t10k-labels-idx1-ubyte"):
        d2l.load_data_fashion_mnist(2, root=tmp_path)


@pytest.mark.parametrize(
    ("images", "labels"), [(IMAGES / 255, LABELS), (IMAGES, LABELS[1:]), (IMAGES, LABELS / 2)]
)
def test_invalid_arrays_are_rejected(images, labels):
    with pytest.raises(ValueError, match="labels"):
        d2l.ImageBatches(images, labels, 2)


def test_root_without_dataset_falls_back_to_bundled_files(tmp_path, capsys):
    (broken := tmp_path / ".mxnet/datasets/fashion-mnist").mkdir(parents=True)
    (broken / "train-images-idx3-ubyte.gz").write_bytes(b"truncated")
    for root in (broken, tmp_path / "new"):
        assert len(d2l.load_data_fashion_mnist(256, root=root)[0]) == 235
        assert f"{root} does not hold the data set" in capsys.readouterr().err


def test_gluon_dataset_reads_bundled_files_and_writes_nothing(tmp_path):
    dataset = vision.FashionMNIST(root=tmp_path / "new", train=False)
    X, y = dataset[0:9]
    assert (X.shape, X.dtype, y.dtype, len(dataset)) == ((9, 28, 28, 1), np.uint8, np.int32, 10000)
    assert (X.asnumpy()[..., 0] == read_split(train=False)[0][:9]).all()
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("arguments", [(0,), (-1,), (2.5,), (8, -3), (8, "96"), (8, (1, 2, 3))])
def test_invalid_sizes_are_rejected(arguments):
    with pytest.raises(ValueError, match=r"batch_size|resize"):
        d2l.load_data_fashion_mnist(*arguments)
