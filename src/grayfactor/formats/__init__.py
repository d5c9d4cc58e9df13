"""Problem files: eleven formats, each read and written, plain or compressed."""

from grayfactor.formats.reading import read

__all__ = ["read"]
