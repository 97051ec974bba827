"""The name under which earlier releases pickled the one-element results of `asnumpy()`."""

from d2l_ext.compat.versions.numpy_2 import ScalarArray

SingleElement = ScalarArray
