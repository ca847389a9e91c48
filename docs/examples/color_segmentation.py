"""Repaint a photo in eight colours, and compress its patches. The photo is scikit-learn's."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_sample_image

import gunjip

photo = load_sample_image("flower.jpg")
image, labels, palette = gunjip.segment_colors(photo, 8, random_state=0)
print(f"{len(palette)} colours; the commonest covers {np.bincount(labels.ravel()).max():,} pixels")
plt.imsave("flower.png", np.hstack([photo, image])[::2, ::2])

runs = photo.reshape(-1, 12).astype(np.float32)
restored = gunjip.KMeans(256, random_state=0).fit(runs[::5]).quantize(runs)
print(
    f"One byte for four pixels leaves a mean error of {np.abs(restored - runs).mean():.1f} in 255"
)
