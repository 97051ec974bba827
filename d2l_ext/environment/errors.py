"""Errors for an installation or a device that cannot be used. The doctor dispatches on them."""


class MissingWheelError(ModuleNotFoundError):
    """A package that `d2l-ext setup` installs is not in the cache."""


class UnsupportedPlatformError(ModuleNotFoundError):
    """Real MXNet was requested on a platform for which it has no build."""


class TorchUnavailableError(ImportError):
    """The torch engine is selected, but PyTorch is missing or too old."""


class MXNetLoadError(ImportError):
    """MXNet's native library failed to load. `__cause__` is the dynamic loader's error."""


class DeviceError(RuntimeError):
    """The requested device cannot be used."""


class NoGpuError(DeviceError):
    """The installed build of MXNet or PyTorch sees no GPU."""


class DriverError(DeviceError):
    """The NVIDIA driver is missing, fails, or reports no card."""


class UnsupportedCardError(DeviceError):
    """The installed build of MXNet or PyTorch does not support the card or its driver."""
