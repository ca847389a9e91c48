import pytest
from threadpoolctl import ThreadpoolController

from gunjip._base import blas


def test_the_limit_lasts_until_the_last_caller_leaves_in_whatever_order():
    libraries = ThreadpoolController().select(user_api="blas")
    if not libraries.info():
        pytest.skip("this BLAS cannot be limited")

    def counts():
        return {library["num_threads"] for library in libraries.info()}

    with libraries.limit(limits=2):
        first, second = blas.one_thread(), blas.one_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert counts() == {1}
        second.__exit__(None, None, None)
        assert counts() == {2}
        with pytest.raises(KeyError), blas.one_thread():
            raise KeyError
        assert counts() == {2}
