import sys

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

source, out = sys.argv[1:3]
numeric, text = (names.split(",") for names in sys.argv[3:])
frame = pd.read_csv(source, usecols=numeric + text, dtype=dict.fromkeys(text, "category"))
scaler = make_pipeline(SimpleImputer(strategy="constant", fill_value=0), MinMaxScaler())
features = pd.DataFrame(scaler.fit_transform(frame[numeric]).astype(np.float32), columns=numeric)
for name in text:
    # Categorical codes are several times quicker than scikit-learn's OrdinalEncoder.
    counts = frame[name].value_counts()
    order = (
        counts.set_axis(counts.index.astype(str))
        .sort_index(ascending=False)
        .sort_values(ascending=False, kind="stable")
        .index
    )
    codes = frame[name].cat.reorder_categories(order).cat.codes.astype(np.int64)
    features[name] = codes.where(codes >= 0, len(order))
features.to_parquet(out, index=False)
