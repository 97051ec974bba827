"""Filter a corpus's records by perplexity, in constant memory.

`pipeline` runs the files, locally or on a cluster, and `outputs` says where each one goes. `shard`
scores the texts that `corpus.records` extracts from one file, and `quantile` turns a fraction to
keep into a threshold. `text_writer` or `parquet_writer` copies the passing records from the input
file by line number.
"""
