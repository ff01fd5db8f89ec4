"""The parts of `caulk check` that import PyTorch. Each runs in a process of its own."""
