from tocsin.prices.kernel.c_types cimport *

cdef i64 _wrapped(i64 value) noexcept
