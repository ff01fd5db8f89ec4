"""`caulk check`: tests and times Caulk on this machine's GPU. docs/gpu.md is the guide."""
