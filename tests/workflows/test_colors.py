import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.spatial.distance import cdist
from sklearn.datasets import load_sample_image

import gunjip


@pytest.fixture(scope="module")
def photo():
    return load_sample_image("flower.jpg")[::6, ::6]


@pytest.mark.parametrize(
    "convert",
    [
        lambda image: image,
        lambda image: image[..., 0],
        lambda image: image[..., :1],
        lambda image: image[..., ::-1].transpose(1, 0, 2),
        lambda image: image.astype(">u2") * 257,
        lambda image: (image / 255).astype(np.float32),
        lambda image: (image / 255).astype(np.float16),
    ],
    ids=["rgb", "grey", "one_channel", "strided", "uint16", "float32", "float16"],
)
def test_each_pixel_takes_its_nearest_colour(photo, convert):
    given = convert(photo)
    image, labels, palette = gunjip.segment_colors(given, 6, random_state=0)
    assert (image.shape, image.dtype, palette.dtype) == (given.shape, given.dtype, given.dtype)
    assert_array_equal(palette[labels], image)
    pixels, colors = given.reshape(labels.size, -1).astype(float), palette.reshape(6, -1)
    squares = cdist(pixels, colors.astype(float), "sqeuclidean")
    assert_allclose(squares[np.arange(labels.size), labels.ravel()], squares.min(axis=1))
    assert (np.diff(colors.sum(axis=1, dtype=float)) >= 0).all()
    assert squares.min(axis=1).sum() < 1.03 * gunjip.KMeans(6, random_state=0).fit(pixels).inertia_


def test_colours_count_by_their_pixels():
    image = np.array([[0] * 9 + [10, 200, 201, 201]], np.uint8)
    assert gunjip.segment_colors(image, 2, random_state=0).palette.tolist() == [1, 201]


def test_alpha_is_kept_and_hidden_pixels_take_no_colour(photo):
    alpha = np.where(np.arange(photo.shape[1]) < 50, 255, 0).astype(np.uint8)
    given = np.dstack([photo, np.broadcast_to(alpha, photo.shape[:2])])
    given[:, 50:, :3] = (255, 0, 255)
    image, labels, palette = gunjip.segment_colors(given, 4, random_state=0)
    assert_array_equal(image[..., 3], given[..., 3])
    assert_array_equal(image[..., :3], palette[labels])
    assert len(np.unique(labels[:, :50])) == 4
    given[..., 3] = 0
    assert len(gunjip.segment_colors(given, 4).palette) == 4


def test_an_image_of_few_colours_is_unchanged(photo):
    indexed = Image.fromarray(photo).quantize(5)
    assert_array_equal(gunjip.segment_colors(indexed).image, np.asarray(indexed.convert("RGB")))
    for given in (photo[..., 0] > 99, np.array([[0.0, -0.0, 1.0]])):
        assert_array_equal(gunjip.segment_colors(given, 2).image, given, strict=True)


def test_what_is_no_image_is_refused(photo):
    with pytest.raises(ValueError, match="channels last"):
        gunjip.segment_colors(np.moveaxis(photo, -1, 0))
    with pytest.raises(ValueError, match="row 0, column 1"):
        gunjip.segment_colors([[0, np.nan]])
    with pytest.raises(TypeError, match="read a file"):
        gunjip.segment_colors("photo.png")


def test_quantising_replaces_rows_by_their_nearest_centres(photo):
    X = photo.reshape(-1, 3).astype(np.float32)
    model = gunjip.KMeans(9, random_state=0).fit(X[::2])
    expected = model.cluster_centers_[cdist(X, model.cluster_centers_).argmin(axis=1)]
    assert_array_equal(model.quantize(X), expected, strict=True)
