"""The flight recorder of `caulk run`. Nothing that goes wrong in it may harm the job."""
