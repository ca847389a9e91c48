"""Where the package keeps the C library."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


def get_include() -> str:
    """The folder to give a compiler, so that it finds `<gunjip/gunjip.h>`.

    Examples
    --------
    >>> import os
    >>> "gunjip.h" in os.listdir(os.path.join(gunjip.get_include(), "gunjip"))
    True
    """
    return str(_PACKAGE / "include")


def get_library_dir() -> str:
    """The folder that holds the static library, `libgunjip.a`.

    Examples
    --------
    >>> import os
    >>> os.listdir(gunjip.get_library_dir())
    ['libgunjip.a']
    """
    return str(_PACKAGE / "lib")
