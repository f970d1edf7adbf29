"""Models of encoded features: designs, level effects, the stack of non-linear learners, the noise."""
