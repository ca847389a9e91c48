import pytest

from gunjip._base import runtime


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_mapped_keeps_the_order_and_passes_errors_on(n_jobs):
    assert runtime.mapped(lambda i: i * i, range(500), n_jobs) == [i * i for i in range(500)]
    with pytest.raises(IndexError):
        runtime.mapped(lambda i: [0][i == 250], range(500), n_jobs)
