"""What every other layer shares. None of it imports PyTorch, but for `callbacks`."""
