"""Flag unusual payments without labels, then set the threshold on a few that were checked.

The payments are generated: 1% are large, at night and far from home.
"""

import numpy as np

import gunjip
import gunjip.plot

rng = np.random.default_rng(0)
is_fraud = rng.random(30_000) < 0.01
log_amount = rng.normal(np.where(is_fraud, 5.5, 3.0), 0.8)
hour = rng.normal(np.where(is_fraud, 4, 14), 3)
log_distance = rng.normal(np.where(is_fraud, 4.5, 1.5), 1.0)
past, checked, new = np.split(np.column_stack([log_amount, hour, log_distance]), 3)
_, checked_fraud, new_fraud = np.split(is_fraud, 3)

detector = gunjip.IsolationForest(random_state=0).fit(past)
scores = detector.score_samples(checked)
detector.offset_ = gunjip.choose_threshold(scores, checked_fraud, recall=0.9)

flagged = detector.predict(new) == -1
print(f"Flagged {flagged.sum()} of {len(new):,} new payments")
print(f"Precision {new_fraud[flagged].mean():.0%}, recall {flagged[new_fraud].mean():.0%}")
gunjip.plot.outlier_scores(detector, new).figure.savefig("fraud.png")
