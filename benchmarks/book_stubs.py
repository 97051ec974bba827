"""Small random files in the formats of the book's downloads, so that its sections can run offline.

They show that a section's code runs, and nothing about its results. Each training set fills five
batches, as the `d2l` package's trainers divide by a fifth of their number.
"""

import gzip
import io
import json
import struct
import tarfile
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from PIL import Image

import d2l_ext as d2l

type Files = Mapping[str, bytes | str]

# With the words that the sections look up.
_TEXT = """the a this movie is so great bad good chip baby beautiful man woman son beijing china
tokyo worst big do did go he time traveller crane flying driver came just left intel i lost home
."""
WORDS = _TEXT.split()
random = np.random.default_rng(0)


def make_sentence(length: int) -> str:
    return " ".join(random.choice(WORDS, length))


def make_image(
    width: int, height: int, kind: str = "PNG", pixels: np.ndarray | None = None
) -> bytes:
    pixels = random.integers(0, 256, (6, 6, 3), np.uint8) if pixels is None else pixels
    file = io.BytesIO()
    Image.fromarray(pixels).resize((width, height), Image.Resampling.NEAREST).save(file, kind)
    return file.getvalue()


def make_hot_dog_files() -> Files:
    directories = [f"hotdog/{a}/{b}" for a in ("train", "test") for b in ("hotdog", "not-hotdog")]
    return {
        f"{directory}/{i}.png": make_image(260, 240)
        for directory in directories
        for i in range(260)
    }


def make_voc_files() -> Files:
    files: dict[str, bytes | str] = {}
    for part in ("train", "val"):
        names = [f"{part}{i}" for i in range(160)]
        files[f"ImageSets/Segmentation/{part}.txt"] = "\n".join(names)
        for name in names:
            classes = np.array(d2l.VOC_COLORMAP, np.uint8)[random.integers(0, 21, (4, 4))]
            files[f"JPEGImages/{name}.jpg"] = make_image(500, 340, "JPEG")
            files[f"SegmentationClass/{name}.png"] = make_image(500, 340, pixels=classes)
    return {f"VOCdevkit/VOC2012/{name}": content for name, content in files.items()}


def make_imdb_files() -> Files:
    directories = [f"aclImdb/{a}/{b}" for a in ("train", "test") for b in ("pos", "neg")]
    return {
        f"{directory}/{i}.txt": make_sentence(30) for directory in directories for i in range(160)
    }


def make_vectors(size: int) -> str:
    words = [*WORDS, *(f"word{i}" for i in range(4000))]  # A section looks up word 3367.
    return "\n".join(f"{word} {' '.join(map(str, random.normal(size=size)))}" for word in words)


def make_sorted_dog_files() -> Files:
    parts = [f"{part}/{breed}" for part in ("train", "valid", "train_valid") for breed in "ab"]
    names = [
        f"train_valid_test_tiny/{part}/{i}.jpg" for part in [*parts, "test/unknown"] for i in "01"
    ]
    return {name: make_image(260, 240, "JPEG") for name in names}


def make_kaggle_files(directory: str, labels: str, side: int, extension: str, count: int) -> Files:
    files: dict[str, bytes | str] = {
        f"{directory}/{part}/{i}.{extension}": make_image(
            side, side, extension.replace("jpg", "jpeg")
        )
        for part, size in [("train", count), ("test", 5)]
        for i in range(1, size + 1)
    }
    rows = [f"{i},class{i % 2}" for i in range(1, count + 1)]
    return {**files, f"{directory}/{labels}": "\n".join(["id,label", *rows])}


def make_banana_files() -> Files:
    files: dict[str, bytes | str] = {}
    for part in ("banana-detection/bananas_train", "banana-detection/bananas_val"):
        rows = [f"{i}.png,0,{40 + i},50,120,{140 + i}" for i in range(40)]
        files[f"{part}/label.csv"] = "\n".join(["img_name,label,xmin,ymin,xmax,ymax", *rows])
        files |= {f"{part}/images/{i}.png": make_image(256, 256) for i in range(40)}
    return files


def make_snli_files() -> Files:
    kinds = ["entailment", "contradiction", "neutral"] * 700
    table = "\n".join(
        ["header", *(f"{kind}\t{make_sentence(6)}\t{make_sentence(5)}" for kind in kinds)]
    )
    return {f"snli_1.0/snli_1.0_{part}.txt": table for part in ("train", "test")}


def make_translation_files() -> Files:
    pairs = [
        "Go.\tVa !",
        "I lost.\tJ'ai perdu.",
        "He's calm.\tIl est calme.",
        "I'm home.\tJe suis là.",
    ]
    return {"fra-eng/fra.txt": "\n".join(pairs * 160)}


def make_wikitext_files() -> Files:
    lines = [" . ".join(make_sentence(8).replace(".", "a") for _ in range(4)) for _ in range(200)]
    return {"wikitext-2/wiki.train.tokens": "\n".join(lines)}


def make_ptb_files() -> Files:
    words = [*WORDS, "join", *(f"word{i}" for i in range(300))]  # Frequent words are subsampled.
    lines = (" ".join(random.choice(words, 20)) for _ in range(1500))
    return {"ptb/ptb.train.txt": "\n".join(lines)}


def make_movielens_files() -> Files:
    rows = [
        f"{user}\t{item + 1}\t{random.integers(1, 6)}\t{time}"
        for user in range(1, 33)
        for time, item in enumerate(random.permutation(300)[:150])
    ]
    return {"ml-100k/u.data": "\n".join(rows)}


def make_click_files() -> Files:
    return {
        f"ctr/{part}.csv": format_table(random.integers(0, 2, (row_count, 35)), "\t")
        for part, row_count in [("train", 5 * 2048), ("test", 2048)]
    }


def make_pokemon_files() -> Files:
    return {f"pokemon/{i % 2}/{i}.png": make_image(96, 96) for i in range(20)}


def format_table(values: np.ndarray, separator: str) -> str:
    return "\n".join(separator.join(map(str, row)) for row in values)


def write_time_machine(path: Path) -> None:
    path.write_text("\n".join(f"{make_sentence(10)} it has" for _ in range(500)))


def write_airfoil(path: Path) -> None:
    path.write_text(format_table(random.normal(size=(1503, 6)), "\t"))


def write_house_prices(path: Path) -> None:
    columns = {
        "Id": np.arange(200),
        **{f"Area{i}": random.uniform(1, 9, 200) for i in range(3)},
        **{f"Type{i}": random.choice(["a", "b", "NA"], 200) for i in range(3)},
    }
    if "train" in path.name:
        columns["SalePrice"] = random.integers(50_000, 500_000, 200)
    rows = np.array(list(columns.values())).T
    path.write_text(f"{','.join(columns)}\n{format_table(rows, ',')}")


def write_mnist(path: Path) -> None:
    shape = (200, 28, 28) if "images" in path.name else (200,)
    values = random.integers(0, 256, shape) if "images" in path.name else np.arange(200) % 10
    header = struct.pack(f">{1 + len(shape)}I", 0x800 + len(shape), *shape)
    path.write_bytes(gzip.compress(header + values.astype(np.uint8).tobytes()))


def write_archive(path: Path, files: Files) -> None:
    contents = {name: c.encode() if isinstance(c, str) else c for name, c in files.items()}
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as zipped:
            for name, content in contents.items():
                zipped.writestr(name, content)
        return
    with tarfile.open(path, "w") as tar:
        for name, content in contents.items():
            (member := tarfile.TarInfo(name)).size = len(content)
            tar.addfile(member, io.BytesIO(content))


def write_records(path: Path) -> None:
    recordio = d2l.mx.recordio
    records = recordio.MXIndexedRecordIO(str(path.with_suffix(".idx")), str(path), "w")
    for i in range(64):
        header = recordio.IRHeader(0, [2, 5, 0, 0.3, 0.3, 0.6, 0.6], i, 0)
        records.write_idx(i, recordio.pack(header, make_image(300, 300, "JPEG")))
    records.close()


def write_untrained(path: Path) -> None:
    net = d2l.gluon.model_zoo.vision.get_model(path.stem.partition("-")[0])
    net.initialize(d2l.init.Xavier())
    net(d2l.nd.ones((1, 3, 224, 224)))
    net.save_parameters(str(path))


def write_bert(path: Path) -> None:
    from d2l import mxnet as package

    tokens = ["<unk>", "<pad>", "<mask>", "<cls>", "<sep>", *WORDS]
    with d2l.mx.np_shape(), d2l.mx.np_array():
        net = package.BERTModel(len(tokens), 256, 512, 4, 2, 0.1, 512)
        ids = d2l.mx.np.zeros((1, 4))
        net.initialize()
        net(ids, ids, None, ids)
        net.save_parameters(str(path))
    files = {"bert.small/pretrained.params": path.read_bytes()}
    write_archive(path, {**files, "bert.small/vocab.json": json.dumps(tokens)})


def make_archive_writer(files: Callable[[], Files]) -> Callable[[Path], None]:
    return lambda path: write_archive(path, files())


def make_cifar_files() -> Files:
    names = [*(f"data_batch_{i}.bin" for i in range(1, 6)), "test_batch.bin"]
    rows = np.c_[random.integers(0, 10, 256), random.integers(0, 256, (256, 3072))]
    return dict.fromkeys(names, rows.astype(np.uint8).tobytes())


# Paths from the book's root. Its "mxnet" directory replaces ~/.mxnet.
_COMMON: dict[str, Callable[[Path], None]] = {
    "data/hotdog.zip": make_archive_writer(make_hot_dog_files),
    "data/VOCtrainval_11-May-2012.tar": make_archive_writer(make_voc_files),
    "data/aclImdb_v1.tar.gz": make_archive_writer(make_imdb_files),
    "mxnet/datasets/cifar10/cifar-10-binary.tar.gz": make_archive_writer(make_cifar_files),
    "mxnet/models/resnet18_v2-a81db45f.params": write_untrained,
    "mxnet/models/resnet34_v2-9d6b80bb.params": write_untrained,
    "mxnet/models/vgg19-ad2f660d.params": write_untrained,
}
_FIRST_EDITION = _COMMON | {
    "data/pikachu/train.rec": write_records,
    "data/pikachu/val.rec": write_records,
    "data/kaggle_dog/train_valid_test_tiny.zip": make_archive_writer(make_sorted_dog_files),
    "mxnet/embeddings/glove/glove.6B.zip": make_archive_writer(
        lambda: {f"glove.6B.{size}d.txt": make_vectors(size) for size in (50, 100)}
    ),
}
_SECOND_EDITION = _COMMON | {
    "data/airfoil_self_noise.dat": write_airfoil,
    "data/kaggle_house_pred_test.csv": write_house_prices,
    "data/kaggle_house_pred_train.csv": write_house_prices,
    "data/ptb.zip": make_archive_writer(make_ptb_files),
    "data/timemachine.txt": write_time_machine,
    "data/banana-detection.zip": make_archive_writer(make_banana_files),
    "data/bert.small.zip": write_bert,
    "data/fra-eng.zip": make_archive_writer(make_translation_files),
    "data/glove.6B.50d.zip": make_archive_writer(
        lambda: {"glove.6B.50d/vec.txt": make_vectors(50)}
    ),
    "data/glove.6B.100d.zip": make_archive_writer(
        lambda: {"glove.6B.100d/vec.txt": make_vectors(100)}
    ),
    "data/kaggle_cifar10_tiny.zip": make_archive_writer(
        lambda: make_kaggle_files("kaggle_cifar10_tiny", "trainLabels.csv", 32, "png", 400)
    ),
    "data/kaggle_dog_tiny.zip": make_archive_writer(
        lambda: make_kaggle_files("kaggle_dog_tiny", "labels.csv", 240, "jpg", 400)
    ),
    "data/snli_1.0.zip": make_archive_writer(make_snli_files),
    "data/wikitext-2-v1.zip": make_archive_writer(make_wikitext_files),
}
_ENGLISH_EDITION = _SECOND_EDITION | {
    "data/ctr.zip": make_archive_writer(make_click_files),
    "data/ml-100k.zip": make_archive_writer(make_movielens_files),
    "data/pokemon.zip": make_archive_writer(make_pokemon_files),
    **{
        f"mxnet/datasets/mnist/{part}-{kind}-ubyte.gz": write_mnist
        for part in ("train", "t10k")
        for kind in ("images-idx3", "labels-idx1")
    },
}
STUBS = {"first": _FIRST_EDITION, "second": _SECOND_EDITION, "english": _ENGLISH_EDITION}


def write_missing(book: Path, edition_name: str) -> None:
    for name, write in STUBS[edition_name].items():
        if not (path := book / name).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            write(path)
