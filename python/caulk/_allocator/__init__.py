"""Puts Caulk in the place of PyTorch's allocator. docs/pytorch.md is the guide."""
