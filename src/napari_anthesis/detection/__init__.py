"""Run a model over images of any size."""

import os

# torch then asks Linux for huge pages, which spares a tenth of the time in page faults.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
