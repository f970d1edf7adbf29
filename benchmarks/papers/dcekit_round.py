"""One round of the author's ELO. `elo_speed.py` runs this file in the peer's own environment."""

import json
import sys
import time
import warnings
from contextlib import redirect_stdout

import numpy as np
from dcekit.learning import ensemble_outlier_sample_detection
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GridSearchCV

job = np.load(sys.argv[1])
X, y = job["X"], job["y"]
search = GridSearchCV(PLSRegression(), {"n_components": range(1, int(job["components"]) + 1)}, cv=2)
warnings.simplefilter("ignore")
with redirect_stdout(None):
    start = time.process_time()
    flags = ensemble_outlier_sample_detection(
        search, X, y, cv_flag=True, n_estimators=int(job["submodels"]), iteration=1, random_state=0
    )
    seconds = time.process_time() - start
print(json.dumps({"seconds": seconds, "flagged": np.flatnonzero(flags).tolist()}))
