from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

ctypedef int64_t i64
ctypedef uint64_t u64

ctypedef const uint8_t[::1] ByteView
ctypedef uint8_t[::1] ByteBuffer
ctypedef int64_t[::1] IntView
ctypedef double[::1] FloatView
ctypedef uint32_t[::1] Uint32View
ctypedef uint64_t[::1] Uint64View
