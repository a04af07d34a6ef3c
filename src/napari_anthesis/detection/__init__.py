"""Run a model over images of any size."""

import os

# torch then asks Linux for huge pages, which spares page faults.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
