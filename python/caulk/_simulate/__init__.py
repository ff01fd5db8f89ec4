"""Runs an unchanged PyTorch program on a simulated GPU. docs/simulate.md is the guide.

The launcher's side needs no PyTorch: a command runs a `trial` on a `machine`, in the `shadow` of
the files. `inside` starts the rest in each process of the program, which answers with a `report`.
"""
