# Cython types `Cython.Shadow`, but not `cython`, the name under which that is imported.
from Cython.Shadow import *  # noqa: F403
