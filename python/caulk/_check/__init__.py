"""The checks of `caulk check`, which test and time Caulk on a GPU. docs/gpu.md is the guide."""
