"""The builder that users fill in, and the flat arrays that kernels read."""
