cimport cython
from tocsin.prices.kernel.c_types cimport *

@cython.final
cdef class Sequencer:
    cdef public i64 clock, last_seq, numbered_at

    cpdef void start_from(self, i64 clock, i64 last_seq, i64 seq_age) noexcept
    cpdef i64 verdict_on(self, i64 time, i64 seq) noexcept
    cpdef void accept(self, i64 time, i64 seq) noexcept
    cpdef i64 seq_age(self) noexcept
    cpdef bint looks_new(self, i64 time, i64 seq) noexcept
