from tocsin.prices.kernel.c_types cimport *

cdef i64 _TOO_MANY_DIGITS, _LONGEST_NAME
cdef FloatView _POWERS_OF_TEN
