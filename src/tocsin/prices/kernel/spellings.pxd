from tocsin.prices.kernel.c_types cimport *

cdef double price_of_text(bytes data, i64 start, i64 end) except -2
cdef double price_of_float(double value) except -2
cdef i64 whole_of_text(bytes data, i64 start, i64 end) except -2
cdef i64 time_of_text(bytes data, i64 start, i64 end) except -2
cdef i64 time_of_epoch(i64 whole, i64 millionths) noexcept
cdef i64 time_of_seconds(double value) except -2
