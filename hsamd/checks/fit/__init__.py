"""Whether code runs on a GPU and a ROCm release, as HIP and ROCr decide it."""
