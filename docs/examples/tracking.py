"""Follow a moving blob through noisy frames, past a brighter one, with weighted mean shift."""

import numpy as np

import gunjip

rng = np.random.default_rng(0)
pixels = np.indices((80, 80)).reshape(2, -1).T.astype(float)


def glow(center):
    return np.exp(-((pixels - center) ** 2).sum(axis=1) / 18)


position, errors = np.array([10.0, 40.0]), []
for step in range(30):
    truth = np.array([10 + 2 * step, 40 + 15 * np.sin(step / 5)])
    frame = glow(truth) + 2 * glow([20, 15]) + 0.1 * rng.random(len(pixels))
    # Each pixel weighs as much as it is bright, and the climb starts where the blob last was.
    tracker = gunjip.MeanShift(bandwidth=7, seeds=[position]).fit(pixels, sample_weight=frame)
    position = tracker.cluster_centers_[0]
    errors.append(np.linalg.norm(position - truth))
print(f"Over {len(errors)} frames, the largest error is {max(errors):.1f} pixels")
