from tocsin.prices.kernel.c_types cimport *
from tocsin.prices.kernel.sequencing cimport Sequencer
