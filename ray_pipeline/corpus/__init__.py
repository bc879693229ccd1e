"""The work store, splits, Parquet, exports and the report."""
