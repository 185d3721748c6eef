"""The work done for every tick. Nothing here does I/O.

Its loops are compiled: `c_types.py` says how. Ticks come in as columns (`batch.py`), their symbols'
names become ids (`name_table.py`), they are put in order of symbol (`grouping.py`), and then they
are screened (`screen.py`).
"""
