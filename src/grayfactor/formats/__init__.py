"""Problem files: eleven formats, each read and written, plain or compressed."""

from grayfactor.formats.reading import read
from grayfactor.formats.writing import write

__all__ = ["read", "write"]
