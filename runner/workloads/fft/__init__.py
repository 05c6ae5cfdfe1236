"""Fast Fourier transforms, through rocfft-bench, CuPy or SciPy."""
