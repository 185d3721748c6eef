cimport cython

from tocsin.prices.kernel.c_types cimport *
from tocsin.prices.kernel.spellings cimport price_of_text, time_of_text, whole_of_text
from tocsin.prices.kernel.ticks cimport TickColumns, TickReader

@cython.final
cdef class _Scanner:
    cdef bytes data
    cdef TickColumns columns
    cdef TickReader tick
    cdef i64 arrived_at, most_ticks, at, size, line_breaks, values, objects, others
    cdef bint is_plain

    cdef bint array(self) except -1
    cdef bint lines(self) except -1
    cdef inline bint take(self, i64 mark) except -1
    cdef bint _object(self) except -1
    cdef bint _other(self, bytes text) except -1
    cdef bint _field(self) except -1
    cdef bint _store(self, i64 key, i64 key_end, i64 start, i64 end, bint is_string) except -1
    cdef inline bint _string(self) except -1
    cdef bint _bare_value(self) except -1
    cdef i64 _next_mark(self) except -2

cdef bint _is_word(bytes data, i64 start, i64 end, bytes word) except -1
cdef bint _is_plain_number(bytes data, i64 start, i64 end) except -1
