from tocsin.prices.kernel.c_types cimport *
from tocsin.prices.kernel.ticks cimport TickReader
