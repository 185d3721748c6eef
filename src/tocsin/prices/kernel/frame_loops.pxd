from tocsin.prices.kernel.c_types cimport *
