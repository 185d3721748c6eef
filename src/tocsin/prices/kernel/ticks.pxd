from tocsin.prices.kernel.c_types cimport *
from tocsin.prices.kernel.spellings cimport (
    price_of_float, price_of_text, time_of_epoch, time_of_seconds, time_of_text
)

cdef class TickReader:
    cdef object symbol, currency, asset_type
    cdef double price
    cdef i64 time, seq

    cdef void read(self, object item, i64 arrived_at)
    cdef void _label(self, object symbol, object currency)
    cdef void _price(self, object price, object in_stock)
    cdef void _place(self, object ts, object seq, i64 arrived_at)
    cdef void _classify(self, object asset_type)

cdef class TickColumns:
    cdef TickReader tick
    cdef readonly dict errors
    cdef i64 size
    cdef list arrays, symbols, currencies, asset_types
    cdef IntView counts, time, seq
    cdef FloatView price
    cdef object symbol, currency, asset_type

    cdef void add(self, object item, i64 arrived_at)
    cdef void append(self, TickReader tick)
    cdef void _start_run(self, TickReader tick)
    cdef void _use(self, list arrays)
