"""Reading tables as people save them. A file gives its clean form's result, or an InputError."""

from regretlab.tables.model import Chunk, Dataset, Selection
from regretlab.tables.names import match_name
from regretlab.tables.reading import read, read_chunks, read_text

__all__ = ["Chunk", "Dataset", "Selection", "match_name", "read", "read_chunks", "read_text"]
