"""Package data that pyproject.toml cannot declare."""

from setuptools import Distribution, find_packages, setup

# Top-level directories of the checkout, and where each lands in a wheel. The sample headlines go
# inside `markov`, which must not depend on `d2l_ext`.
BUNDLED = {
    "d2l_ext.bundled.data.fashion-mnist": "data/fashion-mnist",
    "d2l_ext.bundled.data.figures": "data/figures",
    "d2l_ext.bundled.data.ml_models": "data/ml_models",
    "d2l_ext.bundled.notebooks": "notebooks",
    "markov.headlines": "data/headlines",
}


class DistributionWithData(Distribution):
    # An editable install asks `has_data`, which setuptools lacks, and so would skip the kernel.
    has_data = Distribution.has_data_files


setup(
    distclass=DistributionWithData,
    packages=[*find_packages(include=["d2l_ext*", "markov*"]), *BUNDLED],
    package_dir=BUNDLED,
    include_package_data=False,
    package_data={
        "": ["*.gz", "*.ipynb", "*.json", "*.md", "*.txt", "LICENSE*", "py.typed"],
        "d2l_ext": ["jupyter/kernels/*/kernel.json"],
        "d2l_ext.course": ["templates/*"],
        "markov": ["fonts/*", "kenlm-shim/*.py", "kenlm-shim/*/METADATA"],
    },
    data_files=[("share/jupyter/kernels/gluon", ["d2l_ext/jupyter/kernels/gluon/kernel.json"])],
)
