"""Coverage-guided fuzzing of the kernel, which reads bytes from outside: `make fuzz`."""
