"""Model files, which Python and C both read, and the C library that the package carries."""

from gunjip.saving._files import load, save
from gunjip.saving._library import get_include, get_library_dir
from gunjip.saving._native_model import NativeModel

__all__ = ["NativeModel", "get_include", "get_library_dir", "load", "save"]
